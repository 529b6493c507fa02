#include "ops/create.h"

#include <cmath>

#include "backends/gpu/calls/create.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/steps/create.h"
#include "backends/gpu/steps/number_bits.h"

namespace treadle::gpu {
namespace {

void write_fill(Recipe& recipe, const NodeSpec& spec) {
  write_constant(recipe, output(0), spec.outputs[0], spec.op.as<ops::Fill>()->value);
}

/// Whether float64 holds each element and each multiple of the step as an exact integer.
bool is_whole(const ops::Arange& range, std::int64_t count) {
  return range.start == std::trunc(range.start) && range.step == std::trunc(range.step) &&
         std::abs(range.start) + std::abs(range.step) * static_cast<double>(count) < 0x1p53;
}

void write_arange(Recipe& recipe, const NodeSpec& spec) {
  const auto& range = *spec.op.as<ops::Arange>();
  const Layout& out = spec.outputs[0];
  const std::int64_t count = out.shape.count();
  if (is_whole(range, count)) {
    const ArangeCall call{count, static_cast<i64>(range.start), static_cast<i64>(range.step),
                          static_cast<i32>(out.dtype)};
    recipe.launch({"create.cl"}, "count_elements", groups_for(count), {output(0)}, call);
    return;
  }
  // The elements are defined by float64 arithmetic, which kernels do not have.
  std::vector<double> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = range.start + static_cast<double>(i) * range.step;
  std::vector<std::byte> elements(extent_bytes(out));
  HostView(out, elements.data()).write(0, values);
  recipe.copy(recipe.table(elements), output(0), std::ssize(elements));
}

void write_random(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::Random>();
  const RandomCall call{spec.outputs[0].shape.count(), op.seed, op.distribution == ops::Distribution::normal};
  recipe.launch({"create.cl"}, "draw_elements", groups_for(call.count), {output(0)}, call);
}

}  // namespace

void write_constant(Recipe& recipe, Operand destination, const Layout& layout, double value) {
  const FillCall call{layout.shape.count(), number_bits(layout.dtype, value), static_cast<i32>(layout.dtype)};
  recipe.launch({"create.cl"}, "fill_elements", groups_for(call.count), {destination}, call);
}

Steps create_steps() {
  return {{ops::Fill::kName, write_fill}, {ops::Arange::kName, write_arange}, {ops::Random::kName, write_random}};
}

}  // namespace treadle::gpu

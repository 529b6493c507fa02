// unfold and fold, pooling, and resizing.

#include "backends/gpu/calls/image.h"

#include <numeric>

#include "backends/gpu/steps.h"
#include "ops/pool.h"
#include "ops/resize.h"
#include "ops/unfold.h"

namespace treadle::gpu {
namespace {

/// All that lies within a plane is below ops::kPixelLimit.
i32 narrowed(std::int64_t value) { return static_cast<i32>(value); }

WindowSlide slide_of(const ops::Slide& slide) {
  return {narrowed(slide.size),    narrowed(slide.kernel),   narrowed(slide.stride),
          narrowed(slide.padding), narrowed(slide.dilation), narrowed(slide.places)};
}

/// Gives each element of `result` an item.
void launch_over(Recipe& recipe, std::string_view kernel, const ops::Windows& windows, const Layout& result,
                 std::vector<Operand> operands) {
  const WindowsCall call{result.shape.count(), slide_of(windows.down), slide_of(windows.across)};
  recipe.launch({"image.cl"}, kernel, groups_for(call.count), std::move(operands), call);
}

void write_unfold(Recipe& recipe, const NodeSpec& spec) {
  const ops::Unfold& op = *spec.op.as<ops::Unfold>();
  if (op.folds) {
    launch_over(recipe, "fold_windows", op.windows, spec.outputs[0], {input(0), {}, output(0)});
  } else {
    launch_over(recipe, "unfold_windows", op.windows, spec.outputs[0], {input(0), output(0)});
  }
}

void write_max_pool(Recipe& recipe, const NodeSpec& spec) {
  launch_over(recipe, "choose_largest", spec.op.as<ops::MaxPool>()->windows, spec.outputs[0],
              {input(0), output(0), {}});
}

void write_max_pool_backward(Recipe& recipe, const NodeSpec& spec) {
  const ops::Windows& windows = spec.op.as<ops::MaxPoolBackward>()->windows;
  const Layout& pooled = spec.inputs[1];
  const Operand choices = recipe.scratch(extent_bytes(dense_layout(DType::i32, pooled.shape)));
  launch_over(recipe, "choose_largest", windows, pooled, {input(0), {}, choices});
  launch_over(recipe, "fold_windows", windows, spec.outputs[0], {input(1), choices, output(0)});
}

/// The shares of one axis, ordered by the index of the result.
struct BlendTables {
  Operand starts;
  Operand terms;
};

BlendTables blend_tables(Recipe& recipe, const ops::Resize& op, std::int64_t from, std::int64_t to) {
  const std::vector<ops::Share> shares = op.shares(from, to);
  std::vector<i32> starts(to + 1);
  for (const ops::Share& share : shares) ++starts[share.to + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<i32> next = starts;
  std::vector<BlendTerm> terms(shares.size());
  for (const ops::Share& share : shares) {
    terms[next[share.to]++] = {narrowed(share.from), static_cast<float>(share.weight)};
  }
  return {recipe.table(std::as_bytes(std::span(starts))), recipe.table(std::as_bytes(std::span(terms)))};
}

void write_resize(Recipe& recipe, const NodeSpec& spec) {
  const ops::Resize& op = *spec.op.as<ops::Resize>();
  const Shape& source = spec.inputs[0].shape;
  const BlendTables down = blend_tables(recipe, op, source[2], op.height);
  const BlendTables across = blend_tables(recipe, op, source[3], op.width);
  const ResizeCall call{spec.outputs[0].shape.count(), narrowed(op.height), narrowed(op.width), narrowed(source[2]),
                        narrowed(source[3])};
  recipe.launch({"image.cl"}, "resize", groups_for(call.count),
                {input(0), down.starts, down.terms, across.starts, across.terms, output(0)}, call);
}

}  // namespace

Steps image_steps() {
  return {{ops::Unfold::kName, write_unfold},
          {ops::MaxPool::kName, write_max_pool},
          {ops::MaxPoolBackward::kName, write_max_pool_backward},
          {ops::Resize::kName, write_resize}};
}

}  // namespace treadle::gpu

#include "backends/gpu/steps/rope.h"

#include <cmath>
#include <numbers>

#include "backends/gpu/steps.h"
#include "backends/gpu/views.h"

namespace treadle::gpu {
namespace {

RopeRate rate_of(double frequency, std::int32_t axis) {
  constexpr int kDigits = 62;
  int exponent = 0;
  const long double fraction = std::frexp(frequency / (2 * std::numbers::pi_v<long double>), &exponent);
  return {static_cast<i64>(std::ldexp(fraction, kDigits)), exponent - kDigits, axis};
}

void write_rope_table(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::RopeTable>();
  std::vector<RopeRate> rates;
  for (std::size_t pair = 0; pair < op.frequencies.size(); ++pair) {
    rates.push_back(rate_of(op.frequencies[pair], op.axes[pair]));
  }
  const Layout& positions = spec.inputs[0];
  recipe.launch(
      {"rope.cl"}, "rope_table", groups_for(spec.outputs[0].shape.count() / 2),
      {input(0), recipe.table(std::as_bytes(std::span(rates))), output(0)},
      RopeTableCall{elements_of(positions), op.positions_per_token(positions.shape), std::ssize(rates), op.magnitude});
}

void write_rope(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::Rope>();
  RopeCall call{rotation_of(op, spec.inputs[0], spec.inputs[1]), rows_of(spec.outputs[0])};
  const std::int64_t pairs = call.rotation.table.width;
  call.items_per_row = op.in_place ? pairs : call.result.width - pairs;
  recipe.launch({"rope.cl"}, "rope", groups_for(call.result.rows * call.items_per_row), {input(0), input(1), output(0)},
                call);
}

}  // namespace

Rotation rotation_of(const ops::Rope& op, const Layout& x, const Layout& table) {
  return {rows_of(x), rows_of(table), ops::Rope::heads_per_turn(x.shape, table.shape),
          op.pairing == RopePairing::interleaved, op.reversed ? -1.0F : 1.0F};
}

Steps rope_steps() { return {{ops::RopeTable::kName, write_rope_table}, {ops::Rope::kName, write_rope}}; }

}  // namespace treadle::gpu

#include "ops/peak.h"

#include <algorithm>

#include "backends/gpu/calls/peak.h"
#include "backends/gpu/steps.h"

namespace treadle::gpu {
namespace {

constexpr std::int64_t kVectorBytes = 16;

void write_reads(Recipe& recipe, const ops::Peak& op, std::int64_t bytes) {
  // No stream is shorter than one load of a group.
  const std::int64_t loads = std::max<std::int64_t>(groups_for(bytes / kVectorBytes), 1);
  const std::int64_t streams = std::min(op.streams, loads);
  const PeakReadCall call{bytes, streams, ceil_divide(loads, streams)};
  recipe.launch({"peak.cl"}, "read_memory", op.amount * call.groups, {input(0), output(0)}, call);
}

void write_peak(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::Peak>();
  if (op.resource == ops::Resource::bytes) {
    write_reads(recipe, op, extent_bytes(spec.inputs[0]));
    return;
  }
  // Small codes take the same instruction as whole bytes, which multiplies four of them.
  const bool of_floats = op.resource == ops::Resource::f32_macs;
  const std::int64_t per_item = std::int64_t{kPeakChains} * kPeakRounds * (of_floats ? 1 : 4);
  recipe.launch({"peak.cl"}, of_floats ? "multiply_floats" : "multiply_bytes",
                groups_for(ceil_divide(op.amount, per_item)), {output(0)}, PeakMultiplyCall{3});
}

}  // namespace

Steps peak_steps() { return {{ops::Peak::kName, write_peak}}; }

}  // namespace treadle::gpu

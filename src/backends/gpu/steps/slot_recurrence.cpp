#include "ops/slot_recurrence.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/calls/slot_recurrence.h"
#include "backends/gpu/steps.h"

namespace treadle::gpu {
namespace {

SlotsCall places_of(const NodeSpec& spec) {
  const std::span<const Layout> places = std::span(spec.inputs).last(2);
  return {places[0].shape[0], spec.outputs[1].shape[0], places[0].strides[0], places[1].strides[0]};
}

void write_slot_conv(Recipe& recipe, const NodeSpec& spec) {
  using Op = ops::SlotConv;
  const Shape& state = spec.inputs[Op::kState].shape;
  const SlotConvCall call{places_of(spec), state[2], state[1], spec.inputs[Op::kInput].strides[0],
                          spec.inputs[Op::kTaps].strides[0]};
  const std::int64_t groups = groups_for(call.places.tokens * call.channels);
  const Operand x = input(Op::kInput);
  const Operand positions = input(Op::kPositions);
  const Operand slots = input(Op::kSlots);
  recipe.launch({"slot_conv.cl"}, "slot_conv", groups, {input(Op::kTaps), output(0), x, positions, slots, output(1)},
                call);
  recipe.launch({"slot_conv.cl"}, "keep_latest_samples", groups, {x, positions, slots, output(1)}, call);
}

void write_slot_scan(Recipe& recipe, const NodeSpec& spec) {
  using In = ops::ScanInputs;
  const ops::ScanForm form = spec.op.as<ops::SlotScan>()->form;
  const bool is_selective = form == ops::ScanForm::selective;
  const Shape& state = spec.inputs[In::kState].shape;
  const std::int64_t groups = spec.inputs[In::kK].shape[1];

  // An item keeps as few elements as lets a subgroup hold a column, since that gives the scan the most items.
  constexpr std::int64_t kFewestKeys = 4;
  const auto shares = [&](std::int64_t parts) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<u64>(ceil_divide(state[2], parts))));
  };
  const std::int64_t keys_each = std::max(kFewestKeys, shares(recipe.target().lanes));
  const std::int64_t lanes = shares(keys_each);

  const auto strides = [&](int input, int head_axis, int row_axis) {
    const Layout& layout = spec.inputs[input];
    const std::int64_t head = layout.strides[head_axis];
    const std::int64_t round = layout.shape[head_axis] == groups ? 0 : groups * head;
    return ScanStrides{round, head, layout.strides[row_axis], layout.strides[-1], 1};
  };
  const auto by_token = [&](int input) { return strides(input, 1, 0); };
  const SlotScanCall call{places_of(spec),
                          StateScanCall{.batch = state[1] / groups,
                                        .heads = groups,
                                        .values = state[3],
                                        .strips = ceil_divide(state[3], Variant::kGroupSize / lanes),
                                        .keys = static_cast<i32>(state[2]),
                                        .lanes = static_cast<i32>(lanes),
                                        .q = by_token(In::kQ),
                                        .k = by_token(In::kK),
                                        .v = by_token(In::kV),
                                        .state = strides(In::kState, 1, 2),
                                        .decay_or_step = by_token(In::kDecay),
                                        .a_or_rate = is_selective ? strides(In::kRate, 0, 1) : by_token(In::kA),
                                        .b = by_token(is_selective ? In::kK : In::kB)}};
  const int slots = static_cast<int>(spec.inputs.size()) - 1;
  recipe.launch({"slot_scan.cl", {{"FORM", static_cast<std::int64_t>(form)}, {"KEYS_EACH", keys_each}}}, "slot_scan",
                std::min(call.places.tokens, call.places.slots) * state[1] * call.scan.strips,
                {input(In::kQ), input(In::kK), input(In::kV), output(1), input(In::kDecay), input(In::kA),
                 is_selective ? Operand{} : input(In::kB), input(slots - 1), input(slots), output(0)},
                call);
}

}  // namespace

Steps slot_recurrence_steps() {
  return {{ops::SlotConv::kName, write_slot_conv}, {ops::SlotScan::kName, write_slot_scan}};
}

}  // namespace treadle::gpu

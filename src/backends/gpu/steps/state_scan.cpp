#include "ops/state_scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "backends/gpu/calls/state_scan.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/steps/matmul.h"

namespace treadle::gpu {
namespace {

using In = ops::ScanInputs;
using ops::ScanForm;

// The elements of a state that one item keeps. Few give a scan more items. Many give its gradient fewer strips, each of
// which writes a part of the sums over the columns.
constexpr int kFewKeys = 4;
constexpr int kManyKeys = 16;

std::int64_t keys_of(const NodeSpec& spec) { return spec.inputs[In::kState].shape[2]; }

/// Refuses the node if not.
bool fits_registers(Recipe& recipe, const NodeSpec& spec) {
  const std::int64_t most = kManyKeys * recipe.target().lanes;
  if (keys_of(spec) > most) recipe.refuse(fmt::format("it takes states of up to {} keys, not {}", most, keys_of(spec)));
  return keys_of(spec) <= most;
}

ScanStrides strides_of(const Layout& layout, bool is_matrix, std::int64_t heads) {
  const Strides& strides = layout.strides;
  if (is_matrix) return {strides[0], strides[1], strides[2], strides[3], 1};
  return {strides[0], strides[2], strides[1], strides[3], heads / layout.shape[2]};
}

/// `inputs` are those of the scan itself.
StateScanCall call_for(ScanForm form, std::span<const Layout> inputs, int keys_each) {
  const Shape& values = inputs[In::kV].shape;
  const std::int64_t keys = inputs[In::kState].shape[2];
  const auto lanes = static_cast<i32>(std::bit_ceil(static_cast<u64>(ceil_divide(keys, keys_each))));
  const auto strides = [&](int input) {
    return input < std::ssize(inputs) ? strides_of(inputs[input], ops::is_matrix_input(form, input), values[2])
                                      : ScanStrides{.heads_each = 1};
  };
  return {.batch = values[0],
          .time = values[1],
          .heads = values[2],
          .values = values[3],
          // Even sums over no columns must be written.
          .strips = std::max<std::int64_t>(1, ceil_divide(values[3], Variant::kGroupSize / lanes)),
          .keys = static_cast<i32>(keys),
          .lanes = lanes,
          .q = strides(In::kQ),
          .k = strides(In::kK),
          .v = strides(In::kV),
          .state = strides(In::kState),
          .decay_or_step = strides(In::kDecay),
          .a_or_rate = strides(In::kA),
          .b = strides(In::kB)};
}

/// The first `count` of the inputs that any form has, and absent operands for the others.
std::vector<Operand> scan_inputs(std::int64_t count) {
  std::vector<Operand> operands(In::kMost);
  for (int index = 0; index < count; ++index) operands[index] = input(index);
  return operands;
}

Variant variant_of(std::string_view file, ScanForm form, int keys_each) {
  return {file, {{"FORM", static_cast<std::int64_t>(form)}, {"KEYS_EACH", keys_each}}};
}

void write_state_scan(Recipe& recipe, const NodeSpec& spec) {
  if (!fits_registers(recipe, spec)) return;
  const ScanForm form = spec.op.as<ops::StateScan>()->form;
  const int keys_each = keys_of(spec) <= kFewKeys * recipe.target().lanes ? kFewKeys : kManyKeys;
  const StateScanCall call = call_for(form, spec.inputs, keys_each);
  std::vector<Operand> operands = scan_inputs(std::ssize(spec.inputs));
  operands.insert(operands.end(), {output(0), output(1)});
  recipe.launch(variant_of("state_scan.cl", form, keys_each), "state_scan", call.batch * call.heads * call.strips,
                std::move(operands), call);
}

/// Whether an input has an element for each key at each step, so that its gradient is a sum over the columns.
bool is_by_key(ScanForm form, int input) {
  return input != In::kV && !ops::is_matrix_input(form, input) && (form != ScanForm::selective || input != In::kStep);
}

void write_state_scan_backward(Recipe& recipe, const NodeSpec& spec) {
  if (!fits_registers(recipe, spec)) return;
  const ScanForm form = spec.op.as<ops::StateScanBackward>()->form;
  const int own = static_cast<int>(spec.outputs.size());
  StateScanCall call = call_for(form, std::span(spec.inputs).first(own), kManyKeys);
  call.d_output = strides_of(spec.inputs[own], false, call.heads);
  call.d_last_state = strides_of(spec.inputs[own + 1], true, call.heads);
  // This saves the fewest states.
  call.interval = std::max<std::int64_t>(1, std::llround(std::sqrt(call.time)));
  call.checkpoints = ceil_divide(call.time, call.interval);

  std::vector<Operand> operands = scan_inputs(own);
  operands.insert(operands.end(), {input(own), input(own + 1)});
  std::vector<PartialSums> gradients;
  for (int index = 0; index < own; ++index) {
    gradients.emplace_back(recipe, spec.outputs[index], is_by_key(form, index) ? call.strips : 1);
    operands.push_back(gradients.back().destination(output(index)));
  }
  operands.resize(operands.size() + In::kMost - own);
  operands.push_back(recipe.scratch((call.checkpoints + call.interval) * extent_bytes(spec.outputs[In::kState])));

  recipe.launch(variant_of("state_scan_backward.cl", form, kManyKeys), "state_scan_backward",
                call.batch * call.heads * call.strips, std::move(operands), call);
  for (int index = 0; index < own; ++index) gradients[index].write_total(recipe, output(index));
}

}  // namespace

Steps state_scan_steps() {
  return {{ops::StateScan::kName, write_state_scan}, {ops::StateScanBackward::kName, write_state_scan_backward}};
}

}  // namespace treadle::gpu

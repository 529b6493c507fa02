// causal_conv, and the LSTM. Each step of an LSTM needs all of the one before, so it is a matrix product that the whole
// device shares, and one more launch.

#include "backends/gpu/calls/recurrent.h"

#include <utility>

#include "backends/gpu/packing.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/steps/matmul.h"
#include "ops/causal_conv.h"
#include "ops/lstm.h"

namespace treadle::gpu {
namespace {

constexpr std::int64_t kGates = 4;

Timeline timeline_of(const Layout& layout) {
  return {layout.shape.rank() == 3 ? layout.strides[0] : 0, layout.strides[-2], layout.strides[-1],
          static_cast<i32>(layout.dtype)};
}

void write_causal_conv(Recipe& recipe, const NodeSpec& spec) {
  using Op = ops::CausalConv;
  const Shape& shape = spec.inputs[Op::kInput].shape;
  const CausalConvCall call{.batch = shape[0],
                            .time = shape[1],
                            .channels = shape[2],
                            .carried = spec.inputs[Op::kState].shape[1],
                            .x = timeline_of(spec.inputs[Op::kInput]),
                            .taps = timeline_of(spec.inputs[Op::kTaps]),
                            .state = timeline_of(spec.inputs[Op::kState])};
  recipe.launch({"causal_conv.cl"}, "causal_conv", groups_for(call.batch * (call.time + call.carried) * call.channels),
                {input(Op::kInput), input(Op::kTaps), input(Op::kState), output(0), output(1)}, call);
}

/// What follows from the shape of an LSTM's gates, [time, batch, 4 width].
struct LstmSizes {
  explicit LstmSizes(const Shape& all_gates)
      : time(all_gates[0]),
        call{all_gates[1], all_gates[2] / kGates},
        groups(groups_for(call.batch * call.width)),
        state(dense_layout(DType::f32, {call.batch, call.width})),
        gates(dense_layout(DType::f32, {call.batch, all_gates[2]})),
        state_bytes(extent_bytes(state)),
        gate_bytes(extent_bytes(gates)) {}

  std::int64_t time;
  LstmCall call;
  std::int64_t groups;
  /// Of one step.
  Layout state;
  Layout gates;
  std::int64_t state_bytes;
  std::int64_t gate_bytes;
};

/// A weight [outputs, inputs] as a right factor.
Layout transposed(const Layout& weight) {
  Layout layout = unpacked(weight);
  std::swap(layout.shape[0], layout.shape[1]);
  std::swap(layout.strides[0], layout.strides[1]);
  return layout;
}

void write_lstm(Recipe& recipe, const NodeSpec& spec) {
  using Op = ops::Lstm;
  const LstmSizes sizes(spec.inputs[Op::kProjected].shape);
  const MatrixProduct product(recipe, sizes.state, transposed(spec.inputs[Op::kWeight]), sizes.gates);
  const Operand recurrent = recipe.scratch(sizes.gate_bytes);
  const bool keeps_steps = spec.op.as<Op>()->keeps_steps;
  const Operand gates = keeps_steps ? output(Op::kGates) : Operand{};
  const Operand cells = keeps_steps ? output(Op::kCells) : Operand{};

  recipe.copy(input(Op::kCell), output(Op::kLastCell), sizes.state_bytes);
  if (keeps_steps) recipe.copy(input(Op::kCell), cells, sizes.state_bytes);
  Operand hidden = input(Op::kHidden);
  for (std::int64_t t = 0; t < sizes.time; ++t) {
    product.write(recipe, hidden, input(Op::kWeight), recurrent);
    hidden = output(Op::kOutput) + t * sizes.state_bytes;
    recipe.launch({"lstm.cl"}, "lstm_step", sizes.groups,
                  {input(Op::kProjected) + t * sizes.gate_bytes, input(Op::kBias), recurrent, output(Op::kLastCell),
                   hidden, gates + t * sizes.gate_bytes, cells + (t + 1) * sizes.state_bytes},
                  sizes.call);
  }
  recipe.copy(hidden, output(Op::kLastHidden), sizes.state_bytes);
}

void write_lstm_backward(Recipe& recipe, const NodeSpec& spec) {
  using Op = ops::LstmBackward;
  const LstmSizes sizes(spec.inputs[Op::kGates].shape);
  const MatrixProduct product(recipe, sizes.gates, transposed(spec.inputs[Op::kWeight]), sizes.state);
  const Operand d_hidden = output(Op::kHiddenGradient);
  const Operand d_cell = output(Op::kCellGradient);

  recipe.copy(input(Op::kLastHiddenGradient), d_hidden, sizes.state_bytes);
  recipe.copy(input(Op::kLastCellGradient), d_cell, sizes.state_bytes);
  for (std::int64_t t = sizes.time - 1; t >= 0; --t) {
    const Operand d_projected = output(Op::kProjectedGradient) + t * sizes.gate_bytes;
    recipe.launch({"lstm.cl"}, "lstm_step_backward", sizes.groups,
                  {input(Op::kGates) + t * sizes.gate_bytes, input(Op::kCells) + t * sizes.state_bytes,
                   input(Op::kOutputGradient) + t * sizes.state_bytes, d_hidden, d_cell, d_projected},
                  sizes.call);
    product.write(recipe, d_projected, input(Op::kWeight), d_hidden);
  }
}

}  // namespace

Steps recurrent_steps() {
  return {{ops::CausalConv::kName, write_causal_conv},
          {ops::Lstm::kName, write_lstm},
          {ops::LstmBackward::kName, write_lstm_backward}};
}

}  // namespace treadle::gpu

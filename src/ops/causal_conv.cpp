#include "ops/causal_conv.h"

#include "core/apply.h"
#include "ops/recurrent_operands.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/recurrent.h"
#include "treadle/ops/reduce.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {

Signature CausalConv::infer(Layouts inputs) const {
  const Layout& x = inputs[kInput];
  const Layout& taps = inputs[kTaps];
  require_float(kName, "the input", x);
  require_float(kName, "the weight", taps);
  require_float(kName, "the state", inputs[kState]);
  require_rank(kName, "the input", x, 3);
  require_rank(kName, "the taps", taps, 2);
  require_shape(kName, "the taps", taps, {taps.shape[0], x.shape[2]});
  const Shape state{x.shape[0], taps.shape[0] - 1, x.shape[2]};
  require_shape(kName, "the state", inputs[kState], state);
  return {{Result::fresh(x.dtype, x.shape), Result::fresh(DType::f32, state)}};
}

void CausalConv::reference(HostViews inputs, HostViews outputs) const {
  const Shape& shape = inputs[kInput].shape();
  const std::int64_t time = shape[1];
  const std::int64_t carried = inputs[kState].shape()[1];
  for (std::int64_t sequence = 0; sequence < shape[0]; ++sequence) {
    std::vector<std::vector<double>> history;
    for (std::int64_t t = 0; t < carried; ++t) history.push_back(inputs[kState].read(sequence * carried + t));
    for (std::int64_t t = 0; t < time; ++t) {
      history.push_back(inputs[kInput].read(sequence * time + t));
      std::vector<double> sums(shape[2]);
      for (std::int64_t tap = 0; tap <= carried; ++tap) {
        const std::vector<double> factors = inputs[kTaps].read(tap);
        for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += factors[i] * history[t + tap][i];
      }
      outputs[0].write(sequence * time + t, sums);
    }
    for (std::int64_t t = 0; t < carried; ++t) outputs[1].write(sequence * carried + t, history[time + t]);
  }
}

Gradients CausalConv::gradient(const GradientCall& call) const {
  const Shape& shape = call.layout(kInput).shape;
  const Shape& state = call.layout(kState).shape;
  const std::int64_t time = shape[1];
  const std::int64_t carried = state[1];
  const Tensor& of_latest = call.gradient(1);
  const Tensor of_output =
      call.gradient(0) ? cast(call.gradient(0), DType::f32) : zeros(shape, DType::f32, of_latest.device());

  Gradients gradients(3);
  if (call.wants(kInput) || call.wants(kState)) {
    // The history is the state and then the input. Its gradient is the same convolution with the taps reversed.
    const Tensor none = zeros(state, DType::f32, of_output.device());
    Tensor of_history = treadle::apply(*this, {concat({of_output, none}, 1), flip(call.input(kTaps), 0), none});
    if (of_latest) of_history = of_history + pad(of_latest, 1, time, 0);
    gradients[kState] = slice(of_history, 1, 0, carried);
    gradients[kInput] = slice(of_history, 1, carried, carried + time);
  }
  if (call.wants(kTaps)) {
    const Tensor history = concat({cast(call.input(kState), DType::f32), cast(call.input(kInput), DType::f32)}, 1);
    std::vector<Tensor> by_tap;
    for (std::int64_t tap = 0; tap <= carried; ++tap) {
      by_tap.push_back(sum(sum(slice(history, 1, tap, tap + time) * of_output, 1), 0));
    }
    gradients[kTaps] = stack(by_tap, 0);
  }
  return gradients;
}

}  // namespace ops

Scanned causal_conv(const Tensor& x, const Tensor& weight, const Tensor& state) {
  const ops::RecurrentOperands in(ops::CausalConv::kName, x.device());
  const Shape& shape = in.shape("the input", x, 3);
  const std::int64_t taps = in.shape("the weight", weight, 2)[1];
  if (taps == 0) fail<ShapeError>("causal_conv: the weight {} has no taps", to_string(weight.shape()));
  const Tensor by_tap = contiguous(transpose(in.floats("the weight", weight, {shape[2], taps})));
  const std::vector<Tensor> results =
      apply_all(ops::CausalConv{}, {x, by_tap, in.floats_or_zeros("the state", state, {shape[0], taps - 1, shape[2]})});
  return {results[0], results[1]};
}

}  // namespace treadle

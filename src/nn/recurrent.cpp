#include "nn/recurrent.h"

#include <cmath>

#include "ops/slot_recurrence.h"
#include "treadle/ops/norm.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

TokenSlots places_of(const RecurrentState& state) { return {state.positions, state.slots}; }

Tensor split_heads(const Tensor& x, std::int64_t heads) { return reshape(x, {x.size(0), heads, x.size(1) / heads}); }

/// length x / sqrt(sum(x^2) + 1e-6)
Tensor with_length(const Tensor& x, double length) {
  const auto width = static_cast<double>(x.size(-1));
  return rms_norm(x, static_cast<float>(1e-6 / width)) * (length / std::sqrt(width));
}

}  // namespace

Tensor ShortConv::operator()(const Tensor& x, const RecurrentState& state) const {
  const Tensor sums = slot_conv(state.tensors.front(), x, taps, places_of(state));
  return activate(bias ? sums + bias : sums, activation);
}

Tensor SelectiveStateSpace::operator()(const Tensor& x, Batch& batch) const {
  const RecurrentState state = batch.recurrent_state(layer);
  const std::int64_t keys = rate.size(0);
  const Tensor inputs = input(x);
  const Tensor gates = gate(x);
  const Tensor u = conv(inputs, state);
  const std::vector<Tensor> selected = split(selection(u), {step.weight.size(1), keys, keys}, 1);
  const Tensor steps = activate(step(selected[0]), Activation::softplus);
  const Tensor y =
      slot_selective_scan(state.tensors.back(), u, steps, rate, selected[1], selected[2], places_of(state));
  return output(batch.kept_rows(layer, gated(gates, y + u * skip, Activation::silu)));
}

Tensor GatedDeltaNet::operator()(const Tensor& x, Batch& batch) const {
  const RecurrentState state = batch.recurrent_state(layer);
  const Tensor& matrices = state.tensors.back();
  const std::int64_t heads = matrices.size(1);
  const std::int64_t keys = matrices.size(2);
  const Tensor inputs = input(x);
  const Tensor gates = gate(x);
  const Tensor decay = exp(activate(step(x), Activation::softplus) * rate);
  const Tensor beta = activate(strength(x), Activation::sigmoid);

  const std::vector<Tensor> mixed = split(conv(inputs, state), {groups * keys, groups * keys, gates.size(1)}, 1);
  const Tensor q = with_length(split_heads(mixed[0], groups), 1 / std::sqrt(static_cast<double>(keys)));
  const Tensor k = with_length(split_heads(mixed[1], groups), 1);
  const Tensor y = slot_delta_rule(matrices, q, k, split_heads(mixed[2], heads), decay, beta, places_of(state));
  return output(batch.kept_rows(layer, gated(gates, reshape(norm(y), gates.shape()), Activation::silu)));
}

}  // namespace treadle

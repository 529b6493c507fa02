#include "nn/recurrent.h"

#include <algorithm>
#include <cmath>

#include "core/recorder.h"
#include "ops/slot_recurrence.h"
#include "ops/state_scan.h"
#include "treadle/ops/create.h"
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

// ---- The slot ops have no gradient. So under a tape the batch is one long sequence, which forgets at position 0. ----

bool needs_gradient(const RecurrentState& state, std::initializer_list<Tensor> operands) {
  return state.is_transient && std::ranges::any_of(operands, Recorder::is_followed);
}

/// A mask [tokens, 1] of those that have so many of their own sequence before them.
Tensor follows(const RecurrentState& state, std::int64_t count) {
  return unsqueeze(state.positions >= static_cast<double>(count), 1);
}

Tensor conv_sums(const RecurrentState& state, const Tensor& x, const Tensor& taps) {
  if (!needs_gradient(state, {x})) return slot_conv(state.tensors.front(), x, taps, places_of(state));
  const std::int64_t last = taps.size(0) - 1;
  const Tensor padded = pad(x, 0, last, 0);
  Tensor sums = x * select(taps, 0, last);
  for (std::int64_t tap = 0; tap < last; ++tap) {
    const Tensor earlier = where(follows(state, last - tap), slice(padded, 0, tap, tap + x.size(0)), 0);
    sums = sums + earlier * select(taps, 0, tap);
  }
  return sums;
}

Tensor selective_outputs(const RecurrentState& state, const Tensor& x, const Tensor& steps, const Tensor& rate,
                         const Tensor& b, const Tensor& c) {
  if (!needs_gradient(state, {x, steps, b, c})) {
    return slot_selective_scan(state.tensors.back(), x, steps, rate, b, c, places_of(state));
  }
  // Rates are negative, so nothing outlasts such a step.
  constexpr double forever = 1e30;
  const auto one_head = [](const Tensor& rows) { return unsqueeze(unsqueeze(rows, 0), 2); };
  const Tensor rates = unsqueeze(unsqueeze(rate, 0), 0);
  const std::vector<Tensor> results =
      ops::state_scan(ops::ScanForm::selective, {one_head(c), one_head(b), one_head(x * steps), zeros_like(rates),
                                                 one_head(where(follows(state, 1), steps, forever)), rates});
  return reshape(results.front(), x.shape());
}

Tensor delta_outputs(const RecurrentState& state, const Tensor& q, const Tensor& k, const Tensor& v,
                     const Tensor& decay, const Tensor& beta) {
  if (!needs_gradient(state, {q, k, v, decay, beta})) {
    return slot_delta_rule(state.tensors.back(), q, k, v, decay, beta, places_of(state));
  }
  // gated_delta_rule() would give a group to neighbouring heads.
  const auto by_head = [&](const Tensor& groups) {
    return unsqueeze(concat(std::vector(v.size(1) / groups.size(1), groups), 1), 0);
  };
  const Tensor queries = by_head(q);
  const Tensor keys = by_head(k);
  const Tensor kept = unsqueeze(where(follows(state, 1), decay, 0), 0);
  return squeeze(gated_delta_rule(queries, keys, unsqueeze(v, 0), kept, unsqueeze(beta, 0)).output, 0);
}

}  // namespace

Tensor ShortConv::operator()(const Tensor& x, const RecurrentState& state) const {
  const Tensor sums = conv_sums(state, x, taps);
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
  const Tensor y = selective_outputs(state, u, steps, rate, selected[1], selected[2]);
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
  const Tensor y = delta_outputs(state, q, k, split_heads(mixed[2], heads), decay, beta);
  return output(batch.kept_rows(layer, gated(gates, reshape(norm(y), gates.shape()), Activation::silu)));
}

}  // namespace treadle

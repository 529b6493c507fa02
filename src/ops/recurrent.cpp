// The recurrences on a matrix, each as a form of StateScan.

#include "treadle/ops/recurrent.h"

#include <algorithm>

#include "ops/recurrent_operands.h"
#include "ops/state_scan.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/reduce.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace {

using ops::ScanForm;

/// The operands of a recurrence on a matrix, whose sizes follow from its keys and values.
class ScanOperands : public ops::RecurrentOperands {
 public:
  ScanOperands(std::string_view call, std::string_view k_role, const Tensor& k, std::string_view v_role,
               const Tensor& v)
      : RecurrentOperands(call, v.device()),
        values_(shape(v_role, v, 4)),
        keys_(shape(k_role, k, 4)),
        dtype_(v.dtype()) {
    if (keys_[0] != batch() || keys_[1] != time()) {
      fail<ShapeError>("{}: {} {} and {} {} differ in batch or time", call, k_role, to_string(keys_), v_role,
                       to_string(values_));
    }
    if (groups() != heads() && (groups() == 0 || heads() % groups() != 0)) {
      fail<ShapeError>("{}: the groups of {} {} do not divide the heads of {} {}", call, k_role, to_string(keys_),
                       v_role, to_string(values_));
    }
  }

  std::int64_t batch() const { return values_[0]; }
  std::int64_t time() const { return values_[1]; }
  std::int64_t heads() const { return values_[2]; }
  std::int64_t values() const { return values_[3]; }
  std::int64_t groups() const { return keys_[2]; }
  std::int64_t keys() const { return keys_[3]; }
  std::int64_t group_size() const { return groups() == 0 ? 0 : heads() / groups(); }

  Tensor like_k(std::string_view role, const Tensor& x) const { return floats(role, x, keys_); }
  Tensor like_v(std::string_view role, const Tensor& x) const { return floats(role, x, values_); }

  /// One number for each head and step, with a last axis of 1.
  Tensor by_head(std::string_view role, const Tensor& x) const {
    return unsqueeze(floats(role, x, {batch(), time(), heads()}), -1);
  }

  /// With a last axis of the keys, or of 1.
  Tensor decay(const Tensor& x) const {
    const bool is_shared = layout("the decay", x).shape.rank() == 3;
    return is_shared ? by_head("the decay", x) : floats("the decay", x, {batch(), time(), heads(), keys()});
  }

  Tensor state(const Tensor& x) const { return floats_or_zeros("the state", x, {batch(), heads(), keys(), values()}); }

  Tensor for_each_key(const Tensor& x) const { return broadcast_to(x, {batch(), time(), heads(), keys()}); }

  /// `grouped`, in the shape of k, times `factors` [..., heads, keys or 1], for each head.
  Tensor spread(const Tensor& grouped, const Tensor& factors) const {
    Shape shape = ops::outer_axes(factors.shape(), 2);
    for (const std::int64_t size : {groups(), group_size(), factors.size(-1)}) shape.push_back(size);
    return reshape(unsqueeze(grouped, 3) * reshape(factors, shape), {batch(), time(), heads(), keys()});
  }

  Scanned finish(const std::vector<Tensor>& results) const { return {cast(results[0], dtype_), results[1]}; }

 private:
  Shape values_;
  Shape keys_;
  DType dtype_;
};

/// Mamba's heads have one value each, and a kernel's lanes are values. So neighbours of one group are scanned as one
/// head, in which each column has its own step and rates.
std::vector<Tensor> scan_merged_heads(const ScanOperands& in, const Tensor& q, const Tensor& k, const Tensor& v,
                                      const Tensor& state, const Tensor& step, const Tensor& rate) {
  constexpr std::int64_t kMostColumns = 128;
  std::int64_t merged = std::max<std::int64_t>(1, kMostColumns / std::max<std::int64_t>(1, in.values()));
  while (in.group_size() % merged != 0) --merged;
  const std::int64_t heads = in.heads() / merged;
  const std::int64_t columns = merged * in.values();
  const auto merge_rows = [&](const Tensor& x) { return reshape(x, {in.batch(), in.time(), heads, columns}); };
  const auto merge_matrices = [&](const Tensor& x, std::int64_t batch) {
    const Tensor apart = reshape(x, {batch, heads, merged, in.keys(), in.values()});
    return reshape(contiguous(transpose(apart, 2, 3)), {batch, heads, in.keys(), columns});
  };
  const Tensor rates = merge_matrices(broadcast_to(unsqueeze(rate, -1), {in.heads(), in.keys(), in.values()}), 1);
  const std::vector<Tensor> results =
      ops::state_scan(ScanForm::selective, {q, k, merge_rows(v), merge_matrices(state, in.batch()),
                                            merge_rows(broadcast_to(step, v.shape())),
                                            broadcast_to(rates, {in.batch(), heads, in.keys(), columns})});
  const Tensor last = reshape(results[1], {in.batch(), heads, in.keys(), merged, in.values()});
  return {reshape(results[0], v.shape()), reshape(contiguous(transpose(last, 2, 3)), state.shape())};
}

}  // namespace

Scanned gated_linear_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& decay,
                               const Tensor& state) {
  const ScanOperands in("gated_linear_attention", "k", k, "v", v);
  return in.finish(ops::state_scan(ScanForm::plain, {in.like_k("q", q), in.like_k("k", k), in.like_v("v", v),
                                                     in.state(state), in.for_each_key(in.decay(decay))}));
}

Scanned gated_delta_rule(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& decay, const Tensor& beta,
                         const Tensor& state) {
  const ScanOperands in("gated_delta_rule", "k", k, "v", v);
  const Tensor keys = in.like_k("k", k);
  const Tensor factors = in.decay(decay);
  const Tensor strength = in.by_head("beta", beta);
  // What is taken out along k is read from the decayed state, so `a` carries the decay.
  const Tensor a = in.spread(keys, factors * -strength);
  return in.finish(ops::state_scan(ScanForm::low_rank, {in.like_k("q", q), keys, in.like_v("v", v) * strength,
                                                        in.state(state), in.for_each_key(factors), a, keys}));
}

Scanned rwkv6(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& decay, const Tensor& bonus,
              const Tensor& state) {
  const ScanOperands in("rwkv6", "k", k, "v", v);
  const Tensor queries = in.like_k("q", q);
  const Tensor keys = in.like_k("k", k);
  const Tensor values = in.like_v("v", v);
  const Tensor own_share =
      sum(in.spread(queries * keys, in.floats("the bonus", bonus, {in.heads(), in.keys()})), -1, true);
  const std::vector<Tensor> results = ops::state_scan(
      ScanForm::reads_first, {queries, keys, values, in.state(state), in.for_each_key(in.decay(decay))});
  return in.finish({results[0] + values * own_share, results[1]});
}

Scanned rwkv7(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& decay, const Tensor& a, const Tensor& b,
              const Tensor& state) {
  const ScanOperands in("rwkv7", "k", k, "v", v);
  return in.finish(
      ops::state_scan(ScanForm::low_rank, {in.like_k("q", q), in.like_k("k", k), in.like_v("v", v), in.state(state),
                                           in.for_each_key(in.decay(decay)), in.like_k("a", a), in.like_k("b", b)}));
}

Scanned selective_scan(const Tensor& x, const Tensor& step, const Tensor& rate, const Tensor& b, const Tensor& c,
                       const Tensor& state) {
  const ScanOperands in("selective_scan", "b", b, "x", x);
  const Tensor q = in.like_k("c", c);
  const Tensor k = in.like_k("b", b);
  const Tensor steps = in.by_head("the step", step);
  const Tensor v = in.like_v("x", x) * steps;
  if (in.layout("the rate", rate).shape.rank() != 1) {
    const Tensor rates = in.floats("the rate", rate, {in.heads(), in.keys()});
    return in.finish(scan_merged_heads(in, q, k, v, in.state(state), steps, rates));
  }
  const Tensor decay = exp(steps * unsqueeze(in.floats("the rate", rate, {in.heads()}), -1));
  return in.finish(ops::state_scan(ScanForm::plain, {q, k, v, in.state(state), in.for_each_key(decay)}));
}

}  // namespace treadle

#include "nn/attention.h"

#include <cmath>

#include "treadle/ops/elementwise.h"
#include "treadle/ops/shape.h"

namespace treadle {

Tensor Attention::operator()(const Tensor& x, Batch& batch, const Rotation& rotate) const {
  const auto split_heads = [&](const Tensor& y) { return reshape(y, {y.size(0), y.size(1) / head_dim, head_dim}); };
  Tensor queries = split_heads(query(x));
  const Tensor gates = is_gated ? slice(queries, 1, 1, queries.size(1), 2) : Tensor();
  if (is_gated) queries = slice(queries, 1, 0, queries.size(1), 2);
  Tensor keys = split_heads(key(x));
  const Tensor values = split_heads(value(x));
  if (query_norm) queries = (*query_norm)(queries);
  if (key_norm) keys = (*key_norm)(keys);
  queries = rotate(queries);
  keys = rotate(keys);
  const auto factor = static_cast<float>(scale.value_or(1 / std::sqrt(static_cast<double>(head_dim))));
  const Tensor mixed = batch.attend(layer, queries, keys, values, {.scale = factor, .soft_cap = soft_cap});
  if (!is_gated) return output(mixed);
  const Tensor passed = gated(batch.kept_rows(layer, gates), split_heads(mixed), Activation::sigmoid);
  return output(reshape(passed, mixed.shape()));
}

}  // namespace treadle

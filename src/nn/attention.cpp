#include "nn/attention.h"

#include <cmath>

#include "treadle/ops/shape.h"

namespace treadle {

Tensor Attention::operator()(const Tensor& x, Batch& batch, const Rotation& rotate) const {
  const auto split_heads = [&](const Tensor& y) { return reshape(y, {y.size(0), y.size(1) / head_dim, head_dim}); };
  Tensor queries = split_heads(query(x));
  Tensor keys = split_heads(key(x));
  const Tensor values = split_heads(value(x));
  if (query_norm) queries = (*query_norm)(queries);
  if (key_norm) keys = (*key_norm)(keys);
  queries = rotate(queries);
  keys = rotate(keys);
  const auto factor = static_cast<float>(scale.value_or(1 / std::sqrt(static_cast<double>(head_dim))));
  return output(batch.attend(layer, queries, keys, values, {.scale = factor, .soft_cap = soft_cap}));
}

}  // namespace treadle

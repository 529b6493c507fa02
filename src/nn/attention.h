#pragma once

#include <cstdint>
#include <optional>

#include "nn/batch.h"
#include "nn/projection.h"
#include "treadle/ops/position.h"

namespace treadle {

/// How a step's queries and keys turn with their positions. One serves many layers.
struct Rotation {
  /// From rope_table(). No tensor turns nothing.
  Tensor table;
  RopePairing pairing = RopePairing::half;

  Tensor operator()(const Tensor& heads) const { return table ? rope(heads, table, pairing) : heads; }
};

/// Causal self-attention. Query heads share key and value heads if there are fewer of those.
struct Attention {
  std::int64_t layer = 0;
  std::int64_t head_dim = 0;
  Projection query;
  Projection key;
  Projection value;
  Projection output;
  /// Over each head, before it turns.
  std::optional<RmsNorm> query_norm;
  std::optional<RmsNorm> key_norm;
  /// Of the scores, in place of 1 / sqrt(head_dim).
  std::optional<double> scale;
  float soft_cap = 0;
  /// Whether `query` follows each head with as many gates, whose sigmoids multiply that head's result.
  bool is_gated = false;

  /// For x [tokens, width], the result for the rows that the batch keeps past this layer.
  Tensor operator()(const Tensor& x, Batch& batch, const Rotation& rotate = {}) const;
};

}  // namespace treadle

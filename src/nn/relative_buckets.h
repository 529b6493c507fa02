#pragma once

#include <cstdint>

#include "treadle/ops/attention.h"

namespace treadle {

/// T5's relative positions. A head learns one term of the score for each bucket of distances. Half of the buckets hold
/// one distance each, and the others widen geometrically up to `max_distance`; the last also takes all beyond that.
///
/// So a table with an entry for each distance up to that one serves sequences of any length.
struct RelativeBuckets {
  /// At least 4.
  std::int64_t count = 32;
  /// More than count / 2.
  std::int64_t max_distance = 128;

  /// For a key that lies `distance` before its query, in a decoder.
  std::int32_t causal_bucket(std::int64_t distance) const;
  /// For a key that lies `offset` after its query, in an encoder. Each direction has half of the buckets.
  std::int32_t two_way_bucket(std::int64_t offset) const;

  /// Both spread the learned f32 `terms` [count, heads] into what AttendOptions takes.
  Tensor distance_bias(const Tensor& terms) const;
  RelativePositions relative_positions(const Tensor& terms) const;
};

}  // namespace treadle

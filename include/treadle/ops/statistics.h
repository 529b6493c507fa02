#pragma once

// Summaries of logits and of attention maps. They are f32, whatever float type they are computed from.

#include "treadle/tensor.h"

namespace treadle {

/// Each is [segments], and 0 for an empty segment.
struct SegmentConfidence {
  /// The largest probability.
  Tensor top;
  /// How far that is above the second largest, which is 0 in a segment of one.
  Tensor lead;
  /// The entropy, divided by log(max(2, length)).
  Tensor entropy;
  /// i32.
  Tensor length;
};

/// How sure the softmax of each segment of `logits` [count] is. Segment i runs from offsets[i] to before
/// offsets[i + 1], for i32 or i64 `offsets` [segments + 1]. Offsets that fall, or lie outside [0, count], throw
/// IndexError. It takes time and memory in proportion to segments * count.
SegmentConfidence segment_confidence(const Tensor& logits, const Tensor& offsets);

struct AttentionMoments {
  /// [..., keys]: the sum over the grid.
  Tensor mass;
  /// [..., keys, 2]: the row and the column, counted from 0, weighted by the map and divided by max(mass, 1e-8).
  Tensor centroid;
};

/// How much attention an image's grid of queries gives each key, and from where, for a `map`
/// [..., height, width, keys].
AttentionMoments attention_moments(const Tensor& map);

}  // namespace treadle

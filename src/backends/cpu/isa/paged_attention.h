#pragma once

// The inner loops of attention over a paged cache.

#include <cstddef>
#include <cstdint>

#include "backends/cpu/isa/product.h"
#include "ops/page_size.h"

namespace treadle::cpu_backend {

/// Attention cuts keys at multiples of this position, however they are batched or split over threads.
inline constexpr std::int64_t kSegmentKeys = 256;
inline constexpr std::int64_t kSegmentPages = kSegmentKeys / kPageTokens;
static_assert(kSegmentPages <= kPrefetchStreams);

/// Softmax over part of the keys, not yet divided: its largest score, the total of the weights, then the weighted
/// values.
struct PartialLayout {
  static constexpr std::int64_t kLargest = 0;
  static constexpr std::int64_t kTotal = 1;
  static constexpr std::int64_t kValues = 16;
};

/// The keys [first, end) of a segment. What a row sees is never empty.
struct KeyRange {
  std::int64_t first;
  std::int64_t end;
};

/// A row's terms for distances 0 to `farthest`, which also serves those beyond.
struct DistanceBias {
  const float* terms;
  std::int64_t stride;
  std::int64_t farthest;
  /// From the row's token back to the segment's key 0.
  std::int64_t distance;
};

/// A tile of query rows against one segment of one KV head.
struct SegmentCall {
  /// [head_dim][tile_rows], already scaled.
  const float* queries;
  std::int64_t head_dim;
  int rows;
  /// One for each row.
  const KeyRange* visible;
  /// 0 for none.
  float soft_cap;
  /// One for each row, or null.
  const DistanceBias* biases;
  /// The segment's pages. Only those that some row sees are read.
  const std::byte* keys[kSegmentPages];
  const std::byte* values[kSegmentPages];
  /// One for each row, with room for head_dim rounded up to kStep.
  float* partials;
  std::int64_t partial_stride;
  /// What to fetch while reading the keys, and while reading the values.
  Prefetch during_keys;
  Prefetch during_values;
};

struct PagedAttentionKernels {
  int tile_rows;
  void (*attend)(const SegmentCall& call);
  /// Folds the next segment's partial into that of all the segments before it.
  void (*merge)(float* so_far, const float* next, std::int64_t head_dim);
};

}  // namespace treadle::cpu_backend

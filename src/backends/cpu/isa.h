#pragma once

// The boundary between the CPU back end's drivers, which are baseline code, and its inner loops, which are compiled
// once for each instruction set. Only plain data and function pointers cross it.

#include <cstddef>
#include <cstdint>

#include "ops/binary.h"
#include "ops/paged_attention.h"
#include "treadle/dtype.h"
#include "treadle/ops.h"

namespace treadle::cpu_backend {

/// Products advance along the inner dimension by this many elements at a time.
inline constexpr std::int64_t kStep = 32;

/// Every tile's count of tokens divides this.
inline constexpr std::int64_t kTokenUnit = 24;

/// Attention cuts keys at multiples of this position, however they are batched or split over threads.
inline constexpr std::int64_t kSegmentKeys = 256;
inline constexpr std::int64_t kSegmentPages = kSegmentKeys / kPageTokens;

/// Up to this many tokens, a product is bound by memory, and weights are unpacked in registers as they stream past.
inline constexpr int kFewTokens = 8;

/// The panels that are then read side by side. A core draws half as much again from memory as it does with one stream.
inline constexpr int kStreams = 12;

/// The packed layout. A panel is `lanes` rows, and holds one unit after another: a block, or kStep elements, of each
/// row. Within a unit the rows' bytes are interleaved field by field, so that a field at offset o of a row's unit is a
/// vector at offset o * lanes, with one lane for each row. Fields are 4 bytes wide, except those of one narrow range.
/// Packing thus moves bytes and changes none. Missing rows and elements are zero.
struct PanelLayout {
  std::int64_t lanes;
  std::int64_t unit_elements;
  std::int64_t unit_bytes;
  std::int64_t narrow_begin;
  std::int64_t narrow_end;
  std::int64_t narrow_bytes;
};

/// Memory to fetch while computing: `bytes` from each of `count` places.
struct Prefetch {
  const std::byte* streams[kSegmentPages];
  int count;
  std::int64_t bytes;
};

/// A few unpacked panels times many tokens, over some steps.
struct TileCall {
  const std::byte* weights;
  std::int64_t steps;
  /// The first step of the first tile of tokens, and the distance to the next tile.
  const std::byte* activations;
  std::int64_t tile_stride;
  std::int64_t tokens;
  /// [tokens][sums_stride]. Resumed unless `first`.
  float* sums;
  std::int64_t sums_stride;
  bool first;
  Prefetch next;
};

/// At most kStreams packed panels times at most kFewTokens tokens, over all steps.
struct StreamCall {
  const std::byte* weights;
  std::int64_t panel_stride;
  int panels;
  std::int64_t steps;
  /// [step][tokens]
  const std::byte* activations;
  int tokens;
  /// A vector for each token and panel.
  float* sums;
  std::int64_t sums_token_stride;
  std::int64_t sums_panel_stride;
};

/// The product with one type of weight. Both ways of multiplying give each sum the same float operations in the same
/// order.
struct ProductKernels {
  PanelLayout layout;
  int tile_panels;
  int tile_tokens;
  /// Of one step: for one token, and for one unpacked panel.
  std::int64_t activation_bytes;
  std::int64_t unpacked_bytes;
  /// The steps to unpack at a time, so that they stay in the first-level cache.
  std::int64_t chunk_steps;

  /// Writes a token's activations, `stride` bytes from step to step. A tile of tokens is [step][tile_tokens].
  void (*prepare)(const float* x, std::int64_t width, std::byte* activations, std::int64_t stride);
  /// Unpacks one panel into its place among [step][tile_panels].
  void (*unpack)(const std::byte* panel, std::int64_t steps, std::byte* unpacked);
  void (*multiply_tiles)(const TileCall& call);
  void (*multiply_streams)(const StreamCall& call);
};

/// Softmax over part of the keys, not yet divided: its largest score, the total of the weights, then the weighted
/// values.
struct PartialLayout {
  static constexpr std::int64_t kLargest = 0;
  static constexpr std::int64_t kTotal = 1;
  static constexpr std::int64_t kValues = 16;
};

/// A tile of query rows against one segment of one KV head.
struct SegmentCall {
  /// [head_dim][tile_rows], already scaled.
  const float* queries;
  std::int64_t head_dim;
  int rows;
  /// For each row, how many of the segment's keys it sees; at least 1.
  const std::int32_t* visible;
  /// The pages that any row sees.
  const std::byte* keys[kSegmentPages];
  const std::byte* values[kSegmentPages];
  /// One for each row, with room for head_dim rounded up to kStep.
  float* partials;
  std::int64_t partial_stride;
  /// What to fetch while reading the keys, and while reading the values.
  Prefetch during_keys;
  Prefetch during_values;
};

struct AttentionKernels {
  int tile_rows;
  void (*attend)(const SegmentCall& call);
  /// Folds the next segment's partial into that of all the segments before it.
  void (*merge)(float* so_far, const float* next, std::int64_t head_dim);
};

/// Loops over contiguous floats. An element's result does not depend on its place, and `out` may be an input.
struct RowKernels {
  /// From and to f16 or bf16.
  void (*widen)(DType dtype, const std::byte* source, float* out, std::int64_t count);
  void (*narrow)(DType dtype, const float* source, std::byte* out, std::int64_t count);
  void (*combine)(ops::Arithmetic arithmetic, const float* a, const float* b, float* out, std::int64_t count);
  void (*scale)(const float* x, float factor, float* out, std::int64_t count);
  /// Times `up`, unless that is null.
  void (*activate)(Activation activation, const float* x, const float* up, float* out, std::int64_t count);
  void (*normalize)(bool centered, float epsilon, const float* x, float* out, std::int64_t count);
  /// `table` is the cosines, then the sines.
  void (*rotate)(RopePairing pairing, const float* x, const float* table, float* out, std::int64_t pairs);
};

struct Isa {
  const char* name;
  const RowKernels* rows;
  /// For any type but i32 and i64.
  const ProductKernels& (*product)(DType weight);
  /// For the types of a cache.
  const AttentionKernels& (*attention)(DType cache);
};

}  // namespace treadle::cpu_backend

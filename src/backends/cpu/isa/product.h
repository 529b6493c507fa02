#pragma once

// The inner loops of matrix products.

#include <cstddef>
#include <cstdint>

#include "backends/cpu/isa.h"

namespace treadle::cpu_backend {

/// Products advance along the inner dimension by this many elements at a time.
inline constexpr std::int64_t kStep = 32;

/// Every tile's count of tokens divides this.
inline constexpr std::int64_t kTokenUnit = 24;

/// The most panels times tokens of a StreamCall.
inline constexpr int kMostStreamSums = 96;

/// How much of what is `left` the next tile takes. A narrow tile is slow, so the last two share evenly. Being static,
/// it is compiled apart for each instruction set.
static constexpr std::int64_t next_tile_size(std::int64_t left, std::int64_t most) {
  if (left <= most) return left;
  return left < 2 * most ? (left + 1) / 2 : most;
}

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

inline constexpr int kPrefetchStreams = 8;

/// Memory to fetch while computing: `bytes` from each of `count` places.
struct Prefetch {
  const std::byte* streams[kPrefetchStreams];
  int count;
  std::int64_t bytes;
};

/// At most ProductKernels::tile_panels unpacked panels times many tokens, over some steps.
struct TileCall {
  const std::byte* weights;
  std::int64_t panels;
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

/// A few packed panels, read side by side, times a few tokens, over all steps.
struct StreamCall {
  const std::byte* weights;
  std::int64_t panel_stride;
  int panels;
  /// How far ahead each panel is fetched.
  std::int64_t ahead_bytes;
  std::int64_t steps;
  /// [step][tokens]
  const std::byte* activations;
  int tokens;
  /// A vector for each token and panel.
  float* sums;
  std::int64_t sums_token_stride;
  std::int64_t sums_panel_stride;
  /// False if the call before read the panels before these, and so has fetched their beginnings.
  bool first;
};

/// Packed panels times one tile of tokens, over all steps, with neither factor copied.
struct InPlaceCall {
  const std::byte* weights;
  std::int64_t panels;
  std::int64_t steps;
  /// [tokens][steps * kStep], with no gaps.
  const float* x;
  std::int64_t tokens;
  /// [tokens][sums_stride]
  float* sums;
  std::int64_t sums_stride;
};

/// The product with one type of weight. All ways of multiplying give each sum the same float operations in the same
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
  /// Null unless the weights are f32.
  void (*multiply_in_place)(const InPlaceCall& call);
};

}  // namespace treadle::cpu_backend

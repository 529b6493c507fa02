#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "backends/cpu/isa/attention.h"
#include "backends/cpu/rows.h"

namespace treadle::cpu_backend::tiled {

/// Rows [first, first + count) of one KV head of one sequence, which are counted over its tokens and, within each, over
/// the heads of the group. Keys and values have a group of 1.
struct HeadRun {
  std::int64_t batch;
  std::int64_t first_token;
  std::int64_t kv_head;
  std::int64_t group;
  std::int64_t first;
  std::int64_t count;

  /// Counted from the start of the sequence.
  std::int64_t token(std::int64_t row) const { return group == 1 ? first + row : (first + row) / group; }
  std::int64_t head(std::int64_t row) const { return group == 1 ? kv_head : kv_head * group + (first + row) % group; }

  /// At most `most` rows, from `row` on.
  HeadRun part(std::int64_t row, std::int64_t most) const {
    return {batch, first_token, kv_head, group, first + row, std::min(most, count - row)};
  }
};

/// The stride of rows in scratch: whole panels, and an odd number of cache lines, so that a column spreads over all
/// sets of the cache.
inline std::int64_t tile_stride(const AttentionKernels& kernels, std::int64_t width) {
  return ceil_divide(round_up(width, kernels.panel), kAttentionPadding) / 2 * 2 * kAttentionPadding + kAttentionPadding;
}

inline AttentionTile from_row(AttentionTile tile, std::int64_t row) {
  return {tile.data + row * tile.stride, tile.stride};
}

inline void fill_zeros(float* first, std::int64_t count) { std::memset(first, 0, count * sizeof(float)); }

/// Moves runs of an operand [..., tokens, heads, width], of any type and strides, to and from f32 tiles.
class HeadRows {
 public:
  enum class Axes : std::uint8_t { tokens_first, heads_first };

  HeadRows(const Context& context, const Layout& layout, Axes axes = Axes::tokens_first);

  std::int64_t width() const { return row_.width(); }

  /// In bytes.
  std::int64_t offset(std::int64_t batch, std::int64_t token, std::int64_t head) const;
  std::int64_t offset(const HeadRun& run, std::int64_t row) const {
    return offset(run.batch, run.first_token + run.token(row), run.head(row));
  }

  /// `columns` of each row from `first` on, padded with zeros.
  void read(const std::byte* base, const HeadRun& run, std::int64_t first, std::int64_t columns,
            AttentionTile out) const;
  void read(const std::byte* base, const HeadRun& run, AttentionTile out) const { read(base, run, 0, width(), out); }

  void write(std::byte* base, const HeadRun& run, std::int64_t first, std::int64_t columns, AttentionTile in) const;
  void write(std::byte* base, const HeadRun& run, AttentionTile in) const { write(base, run, 0, width(), in); }

 private:
  const AttentionKernels* kernels_;
  Rows row_;
  /// One row for each index of the outer axes.
  Layout outer_;
  std::int64_t token_step_;
  std::int64_t head_step_;
};

}  // namespace treadle::cpu_backend::tiled

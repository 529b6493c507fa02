#pragma once

// Scaled dot-product attention, in memory that is linear in the lengths, forward and backward.
//
// Within a sequence, key j stands at position j, and the queries stand at the positions of the last keys: query i of n
// against m keys is at i + m - n. The offset of a key from a query is its position minus the query's.

#include <cstdint>
#include <limits>
#include <optional>

#include "treadle/tensor.h"

namespace treadle {

/// A query sees the keys whose offsets lie in [-before, after]. Neither may be negative.
struct AttentionWindow {
  std::int64_t before = std::numeric_limits<std::int64_t>::max();
  std::int64_t after = std::numeric_limits<std::int64_t>::max();
};

/// A term of the score that is looked up by offset, in row origin + offset of `table`, or else in the nearest row.
struct RelativePositions {
  /// Float [rows, heads]: the term itself, as in T5 and Swin. With `queries`, float [rows, heads, width]: the term is
  /// the product of the row and the query, unscaled, as in Transformer-XL. Either way `heads` may be 1.
  Tensor table;
  /// Float [..., queries, heads, width].
  Tensor queries;
  /// The default is the middle row, rows / 2.
  std::optional<std::int64_t> origin;
  /// If not 0, the positions fill a grid of this width line by line, and a key that is dy lines below a query and dx to
  /// its right has row origin + dy (2 grid_width - 1) + dx.
  std::int64_t grid_width = 0;
};

/// All combine. A tensor that is left out has no effect, and one that is given broadcasts to the shape stated.
struct AttentionOptions {
  /// The default is 1 / sqrt(head_dim).
  std::optional<float> scale;
  /// Hides the keys whose offsets are above 0.
  bool causal = false;
  AttentionWindow window;
  /// If not 0, a scaled product s becomes soft_cap tanh(s / soft_cap) before any term is added.
  float soft_cap = 0;
  /// i8 [..., keys]. A key whose entry is 0 is hidden, and is never read.
  Tensor key_mask;
  /// Float [..., heads, queries, keys], added to the scores; -infinity hides a key. Its gradient takes memory of that
  /// whole shape.
  Tensor bias;
  /// Float [heads]. ALiBi: -slope |offset| is added to the scores.
  Tensor slopes;
  RelativePositions relative;
  /// i32 [sequences + 1], not decreasing: sequence s has queries [offsets[s], offsets[s + 1]), and sees only its own
  /// keys. A query of no sequence gives zeros.
  Tensor query_offsets;
  /// The same for the keys. The default is `query_offsets`.
  Tensor key_offsets;
  /// i32 [...], or [..., sequences] with offsets: a sequence ends after so many keys, and the rest are never read. As
  /// it is data, one compiled program serves a cache while that fills.
  Tensor key_lengths;
};

/// softmax(scale q k^T + terms) v for each head, over the keys that each query sees: float q [..., queries, heads,
/// head_dim], k [..., keys, kv_heads, head_dim] and v [..., keys, kv_heads, value_dim] give [..., queries, heads,
/// value_dim] in the type of `q`. The outer axes broadcast. `k` and `v` are floats or block formats, and each of their
/// heads serves heads / kv_heads neighbouring heads of `q`. A query that sees no key gives zeros, and a key outside its
/// window cannot spoil its result, even if it is not finite.
/// Throws ValueError for an option that makes no sense, IndexError for offsets or lengths that leave the operands, and
/// LimitError for an axis of 2^31 or more.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options = {});

/// The weights that attention() gives the values, as [..., heads, queries, keys] in the type of `q`.
Tensor attention_map(const Tensor& q, const Tensor& k, const AttentionOptions& options = {});

/// ALiBi's slopes, as f32 [heads]. With n the largest power of two up to `heads`, the first n are 2^(-max_bias i / n)
/// for i = 1, 2, ..., and the rest the same for i = 1/2, 3/2, ... Throws ValueError unless both are positive.
Tensor alibi_slopes(std::int64_t heads, float max_bias = 8, Device& device = cpu());

/// Segment Anything's terms for the queries `q` [..., height * width, heads, head_dim] of a grid, from float `vertical`
/// [2 height - 1, head_dim] and `horizontal` [2 width - 1, head_dim]. A query at (y, x) gives a key at (y', x') the
/// term q (vertical[y - y' + height - 1] + horizontal[x - x' + width - 1]). For windows, make each an index of an outer
/// axis.
RelativePositions decomposed_positions(const Tensor& q, const Tensor& vertical, const Tensor& horizontal);

}  // namespace treadle

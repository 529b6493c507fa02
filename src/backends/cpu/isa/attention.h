#pragma once

// The inner loops of attention, over f32 tiles in scratch. Strides are in floats.

#include <cstddef>
#include <cstdint>

#include "treadle/dtype.h"

namespace treadle::cpu_backend {

/// Rows in scratch are followed by zeros up to a multiple of this.
inline constexpr std::int64_t kAttentionPadding = 16;

/// Its rows are aligned for vectors.
struct AttentionTile {
  float* data;
  std::int64_t stride;
};

/// c[i][j] = sum over k of a[i * a_row + k * a_step] * b[k][j], each summed in the order of k. The rows of b and c have
/// room for whole panels. One of the strides of a is 1.
struct AttentionProduct {
  const float* a;
  std::int64_t a_row;
  std::int64_t a_step;
  AttentionTile b;
  AttentionTile c;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  /// Whether the sums start from c.
  bool resume;
};

/// Some rows of a table, which need no padding: row i is clamp(places[i] + shift, 0, last).
struct PickedRows {
  const float* table;
  std::int64_t stride;
  std::int64_t width;
  const std::int64_t* places;
  std::int64_t count;
  std::int64_t shift;
  std::int64_t last;
};

/// Softmax over the keys so far, not yet divided. For a panel each is a line of lanes, and for one row a float.
struct RunningSoftmax {
  float* largest;
  float* total;
  /// A line, or a float, for each of `width` channels.
  float* sums;
  std::int64_t width;
};

struct AttentionKernels {
  /// The columns of a register tile.
  std::int64_t panel;

  void (*multiply)(const AttentionProduct& product);
  /// The same, slowly, leaving out each term with a factor of 0, whatever the other.
  void (*multiply_nonzero)(const AttentionProduct& product);
  /// out[i][j] = a[i] . b[j], for padded rows. b has room for `b_rows` rounded up as a row is.
  void (*dot_rows)(AttentionTile a, std::int64_t a_rows, AttentionTile b, std::int64_t b_rows, std::int64_t width,
                   AttentionTile out);

  /// Widens and pads contiguous rows of a float type that lie `step` bytes apart.
  void (*load_rows)(DType dtype, const std::byte* source, std::int64_t step, std::int64_t rows, std::int64_t width,
                    AttentionTile out);
  /// out[j][i] = factor * in[i][j], or += if `add`, with both sizes rounded up to 4.
  void (*transpose)(AttentionTile in, std::int64_t rows, std::int64_t columns, float factor, bool add,
                    AttentionTile out);
  /// Whether all of some padded rows are finite.
  bool (*is_finite)(AttentionTile in, std::int64_t rows, std::int64_t width);

  /// out += factor * x
  void (*add_scaled)(const float* x, float factor, float* out, std::int64_t count);
  /// out[i] += factor * |first + i|, over whole vectors.
  void (*add_distances)(std::int64_t first, float factor, float* out, std::int64_t count);
  float (*dot)(const float* a, const float* b, std::int64_t count);
  /// out[i] += x . row i, over whole vectors, for a row x of a tile.
  void (*add_dots)(const PickedRows& rows, const float* x, float* out);
  /// Given the gradients of those dots, adds those of x and of the table, which is dense. Either may be null.
  void (*spread_dots)(const PickedRows& rows, const float* x, const float* gradients, float* of_x, float* of_table);

  /// x = limit * tanh(x / limit), over whole vectors. Unless null, `slopes`, with the same stride, gets the derivative.
  void (*cap)(AttentionTile x, std::int64_t rows, std::int64_t width, float limit, float* slopes);
  /// x *= slopes, for a panel.
  void (*uncap)(AttentionTile x, std::int64_t rows, const float* slopes);

  /// Turn scores into weights, and take them into `softmax`, whose sums are scaled to go with them: a dense panel
  /// [keys][panel], or one row.
  void (*weigh_panel)(float* scores, std::int64_t keys, const RunningSoftmax& softmax);
  void (*weigh_row)(float* scores, std::int64_t keys, const RunningSoftmax& softmax);

  /// For a panel, scores become weights, exp(score - log_total), and the weights' gradients, with the same stride,
  /// become the scores', weight * (gradient - mean).
  void (*differentiate)(AttentionTile scores, float* gradients, std::int64_t keys, const float* log_totals,
                        const float* means);
};

}  // namespace treadle::cpu_backend

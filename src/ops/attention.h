#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "core/op.h"
#include "treadle/ops/attention.h"

namespace treadle::ops {

struct AttentionSizes {
  /// The product of the outer axes.
  std::int64_t batch;
  /// In each index of the batch.
  std::int64_t sequences;
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t heads;
  std::int64_t kv_heads;
  /// The heads that share a KV head; at least 1.
  std::int64_t group;
  std::int64_t head_dim;
  std::int64_t value_dim;
  std::int64_t table_rows;
  std::int64_t table_width;
};

/// A set of the operands that attention can have. Those of an op are its inputs, or its results, in this order.
struct AttentionRoles {
  /// All have the same outer axes, written "...". Those before kKeyMask have gradients.
  enum Role : std::uint8_t {
    kQueries,          ///< [..., queries, heads, head_dim]
    kKeys,             ///< [..., keys, kv_heads, head_dim]
    kValues,           ///< [..., keys, kv_heads, value_dim]
    kBias,             ///< [..., heads, queries, keys]
    kSlopes,           ///< [..., queries, heads, 1]
    kTable,            ///< f32 [..., heads, rows, width], each row contiguous
    kRelativeQueries,  ///< [..., queries, heads, width]; without them the width is 1 and they stand for ones
    kKeyMask,          ///< i8 [..., keys]
    kQueryOffsets,     ///< i32 [sequences + 1]
    kKeyOffsets,       ///< i32 [sequences + 1]
    kKeyLengths,       ///< i32 [...], or [..., sequences] with offsets
    kRoles,
  };

  /// As the public functions call it.
  static std::string_view name(int role);
  static Shape shape(int role, const Shape& outer, const AttentionSizes& n, bool has_offsets);

  std::uint32_t bits = 0;

  void add(int role) { bits |= 1U << role; }
  bool has(int role) const { return (bits >> role & 1U) != 0; }
  int index(int role) const { return std::popcount(bits & ((1U << role) - 1)); }
  int count() const { return std::popcount(bits); }
};

/// Gives the result and the log-sum-exp of each row's scores, as f32 [..., queries, heads]. Without values it gives
/// only the scores, as f32 [..., heads, queries, keys], with -infinity for hidden keys.
struct Attention {
  static constexpr std::string_view kName = "attention";
  static constexpr std::int64_t kLongestAxis = (std::int64_t{1} << 31) - 1;
  AttentionRoles given;
  float scale;
  float soft_cap;
  /// The window, which is no wider than the operands.
  std::int64_t before;
  std::int64_t after;
  std::int64_t origin;
  std::int64_t grid_width;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;

  /// The public function, for errors.
  std::string_view caller() const { return given.has(AttentionRoles::kValues) ? kName : "attention_map"; }

  AttentionSizes sizes(std::span<const Shape> shapes) const;
  AttentionSizes sizes(Layouts inputs) const;

  /// For launches: throws IndexError unless a sequence's [first, end) lies within `size` queries or keys.
  void require_span(std::string_view role, std::int64_t first, std::int64_t end, std::int64_t size) const;
};

/// Takes the inputs of `forward`, the gradient of its first result and then, if it has values, both its results.
/// Gives the f32 gradients of the `wanted` inputs.
struct AttentionBackward {
  static constexpr std::string_view kName = "attention_backward";
  Attention forward;
  AttentionRoles wanted;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

/// What attention_map() takes the softmax of.
Tensor attention_scores(const Tensor& q, const Tensor& k, const AttentionOptions& options);

}  // namespace treadle::ops

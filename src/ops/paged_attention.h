#pragma once

#include <algorithm>
#include <cstdint>

#include "core/op.h"
#include "ops/page_size.h"
#include "treadle/tensor.h"

namespace treadle {

/// One layer's cache. Both are [pages, kv_heads, kPageTokens, head_dim], of one type: f32, f16, bf16 or q8_0.
/// The keys are packed and the values contiguous. copy() fills or reads either as a whole.
struct KvPages {
  Tensor keys;
  Tensor values;
};

/// Pages of unspecified content, which take up memory only once they are written.
KvPages make_kv_pages(std::int64_t pages, std::int64_t kv_heads, std::int64_t head_dim, DType dtype, Device& device);

/// Where the tokens of a flat batch belong. All are i32, and all are data: a longer context needs no other plan.
struct TokenPlaces {
  /// [tokens]: the token's position in its sequence.
  Tensor positions;
  /// [tokens]: the token's row of the page table. A sequence's tokens should be neighbours, for speed.
  Tensor sequences;
  /// [sequences, pages]: position p lies in page page_table[sequence, p / kPageTokens]. Later entries are never read.
  Tensor page_table;
};

/// Stores float `keys` and `values` [tokens, kv_heads, head_dim] at their places, which must differ, and returns the
/// pages. A position, sequence or page out of range throws IndexError.
KvPages write_cache(const KvPages& pages, const Tensor& keys, const Tensor& values, const TokenPlaces& places);

/// What a token at position p makes of the key at position k. The score's steps come in the order of the fields.
struct PagedOptions {
  /// The score starts as scale * q.k.
  float scale = 1;
  /// If not 0, only the keys with k > p - window are seen. Entries of the page table before theirs are never read.
  std::int64_t window = 0;
  /// If not 0, the score becomes soft_cap * tanh(score / soft_cap).
  float soft_cap = 0;
  /// Optional, f32 [heads, n] and finite: head h adds distance_bias[h, min(p - k, n - 1)].
  Tensor distance_bias;
};

/// softmax(scores) V for float `queries` [tokens, heads, head_dim], with the same shape and type. A token sees the
/// positions of its sequence up to its own, and head h uses KV head h / (heads / kv_heads).
Tensor paged_attention(const Tensor& queries, const KvPages& pages, const TokenPlaces& places,
                       const PagedOptions& options);

/// The same with no option but the scale.
Tensor paged_attention(const Tensor& queries, const KvPages& pages, const TokenPlaces& places, float scale);

namespace ops {

/// Both ops take the cache and the places first.
struct PagedInputs {
  static constexpr int kKeyPages = 0;
  static constexpr int kValuePages = 1;
  static constexpr int kPositions = 2;
  static constexpr int kSequences = 3;
  static constexpr int kPageTable = 4;
};

struct WriteCache {
  static constexpr std::string_view kName = "write_cache";
  static constexpr int kKeys = 5;
  static constexpr int kValues = 6;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

struct PagedAttention {
  static constexpr std::string_view kName = "paged_attention";
  static constexpr int kQueries = 5;
  /// Optional.
  static constexpr int kDistanceBias = 6;
  float scale;
  std::int64_t window = 0;
  float soft_cap = 0;

  /// The first position that a token at `position` sees.
  std::int64_t first_seen(std::int64_t position) const {
    return window > 0 ? std::max<std::int64_t>(position + 1 - window, 0) : 0;
  }

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace ops
}  // namespace treadle

#pragma once

#include <cstdint>
#include <vector>

#include "ops/paged_attention.h"
#include "treadle/tensor.h"

namespace treadle {

/// The tokens of a batch whose logits are wanted. There may be none.
struct WantedRows {
  /// i32 [rows]: indices into the batch. No tensor stands for all of them.
  Tensor indices;
  /// The places of those tokens alone.
  TokenPlaces places;
};

/// One step's tokens, flat, from any number of sequences, with the memory of all that came before them.
///
/// Past the last layer's keys and values, a token matters only if its logits are wanted. So the last layer's attention
/// answers for those tokens alone, and what follows it runs on fewer rows.
class Batch {
 public:
  /// `cache` has an entry for each layer.
  Batch(Tensor tokens, TokenPlaces places, WantedRows wanted, std::vector<KvPages> cache);

  /// Both are i32 [tokens].
  const Tensor& tokens() const { return tokens_; }
  const Tensor& positions() const { return places_.positions; }

  /// The rows of x [tokens, width] that go on past this layer's attention.
  Tensor kept_rows(std::int64_t layer, const Tensor& x) const;

  /// Remembers `keys` and `values` [tokens, kv_heads, head_dim], and returns the causal attention of the kept rows of
  /// `queries` [tokens, heads, head_dim], as [rows, heads * head_dim].
  Tensor attend(std::int64_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values, float scale);

 private:
  bool narrows(std::int64_t layer) const { return wanted_.indices && layer + 1 == std::ssize(cache_); }

  Tensor tokens_;
  TokenPlaces places_;
  WantedRows wanted_;
  std::vector<KvPages> cache_;
};

}  // namespace treadle

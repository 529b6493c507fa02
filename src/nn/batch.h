#pragma once

#include <concepts>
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

/// What one layer is given of a step, all on the device that runs it.
struct LayerInputs {
  TokenPlaces places;
  WantedRows wanted;
  KvPages cache;
};

/// One step's tokens, flat, from any number of sequences, with the memory of all that came before them.
///
/// Past the last layer's keys and values, a token matters only if its logits are wanted. So the last layer's attention
/// answers for those tokens alone, and what follows it runs on fewer rows.
class Batch {
 public:
  Batch(Tensor tokens, std::vector<LayerInputs> layers);

  /// Both are i32 [tokens], and lie where the first layer does.
  const Tensor& tokens() const { return tokens_; }
  const Tensor& positions() const { return layers_.front().places.positions; }

  /// Hands a layer all the values [tokens, ...] that it takes from before it.
  template <std::same_as<Tensor>... Tensors>
  void enter(std::int64_t layer, Tensors&... values) const {
    ((values = handed_to(layer, values)), ...);
  }

  /// The rows of x [tokens, width] that go on past this layer's attention.
  Tensor kept_rows(std::int64_t layer, const Tensor& x) const;

  /// Remembers `keys` and `values` [tokens, kv_heads, head_dim], and returns the causal attention of the kept rows of
  /// `queries` [tokens, heads, head_dim], as [rows, heads * head_dim].
  Tensor attend(std::int64_t layer, const Tensor& queries, const Tensor& keys, const Tensor& values, float scale);

 private:
  Tensor handed_to(std::int64_t layer, const Tensor& value) const;
  bool narrows(std::int64_t layer) const { return layer + 1 == std::ssize(layers_) && layers_.back().wanted.indices; }

  Tensor tokens_;
  std::vector<LayerInputs> layers_;
};

}  // namespace treadle

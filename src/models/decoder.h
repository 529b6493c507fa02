#pragma once

// The decoder that most families are a variation of, and its parts, for those that need a block of their own.

#include <cstdint>
#include <functional>
#include <memory>

#include "models/family.h"
#include "models/weights.h"
#include "nn/attention.h"

namespace treadle {

// ---- Listing weights. All but list_decoder() add to the layer that has been started. ----

/// The projections of "self_attn", with heads of this shape.
void list_attention(const ModelConfig& config, WeightList& list, KvShape kv);
/// The gated feed-forward "mlp".
void list_feed_forward(const ModelConfig& config, WeightList& list, std::int64_t inner_width);
/// A norm on each head of the queries and of the keys.
void list_head_norms(WeightList& list, std::int64_t head_dim, double gain_offset = 0);

/// The vocabulary and the final norm, and for each layer its first norm and whatever `list_layer` adds.
void list_decoder(const ModelConfig& config, WeightList& list, const std::function<void(std::int64_t)>& list_layer,
                  double gain_offset = 0);

/// All of a Llama's layer but its first norm and its feed-forward.
void list_llama_attention(const ModelConfig& config, WeightList& list);

// ---- Loading. These follow the weights that were listed. ----

/// The queries, keys and values may be the one module "attn_qkv", and the norms on heads are optional.
Attention load_attention(const ModelConfig& config, const Weights& weights, std::int64_t layer);

/// With no "ffn_gate", the gate is the first half of "ffn_up".
GatedFeedForward load_feed_forward(const ModelConfig& config, const Weights& weights, std::int64_t layer);

/// One step's rotations, of which windowed layers may have their own.
class Rotations {
 public:
  Rotations(const ModelConfig& config, const Batch& batch);

  /// That of a layer, on its device.
  const Rotation& enter(std::int64_t layer);

  /// Goes on with the rows that a layer has kept. Only a model with shared layers needs this.
  void leave(std::int64_t layer);

 private:
  const ModelConfig& config_;
  const Batch& batch_;
  Rotation usual_;
  Rotation windowed_;
};

/// What a decoder has on either side of its layers.
class Decoder : public Model {
 public:
  Tensor logits(const Tensor& hidden) const override;

 protected:
  Decoder(const ModelConfig& config, const Weights& weights);

  const ModelConfig& config() const { return config_; }
  Tensor embed(const Batch& batch) const;
  Tensor final_norm(const Tensor& x) const { return norm_(x); }

 private:
  ModelConfig config_;
  EmbeddingTable embedding_;
  RmsNorm norm_;
  Projection head_;
};

/// From x [rows, width] to the same shape.
using AnyFeedForward = std::function<Tensor(const Tensor&)>;

/// Attention and then a feed-forward in each layer, each behind a norm, and before another if the layer has one.
std::unique_ptr<Model> make_decoder(const ModelConfig& config, const Weights& weights,
                                    const std::function<AnyFeedForward(std::int64_t layer)>& feed_forward_of);

/// The same with load_feed_forward().
std::unique_ptr<Model> make_dense_decoder(const ModelConfig& config, const Weights& weights);

}  // namespace treadle

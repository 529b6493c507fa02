#include "models/decoder.h"

#include <optional>
#include <vector>

#include "base/fail.h"

namespace treadle {
namespace {

struct DecoderBlock {
  RmsNorm attention_norm;
  Attention attention;
  std::optional<RmsNorm> after_attention;
  RmsNorm feed_forward_norm;
  AnyFeedForward feed_forward;
  std::optional<RmsNorm> after_feed_forward;

  Tensor operator()(Tensor x, Batch& batch, const Rotation& rotation) const {
    const auto finish = [](const std::optional<RmsNorm>& norm, const Tensor& y) { return norm ? (*norm)(y) : y; };
    const Tensor residual = batch.kept_rows(attention.layer, x);
    x = residual + finish(after_attention, attention(attention_norm(x), batch, rotation));
    return x + finish(after_feed_forward, feed_forward(feed_forward_norm(x)));
  }
};

std::optional<RmsNorm> norm_if_any(const Weights& weights, std::int64_t layer, std::string_view name) {
  const std::string module = layer_module(layer, name);
  return weights.has(module) ? std::optional(weights.rms_norm(module)) : std::nullopt;
}

class PlainDecoder final : public Decoder {
 public:
  PlainDecoder(const ModelConfig& config, const Weights& weights,
               const std::function<AnyFeedForward(std::int64_t)>& feed_forward_of)
      : Decoder(config, weights) {
    for (std::int64_t layer = 0; layer < config.layers; ++layer) {
      blocks_.push_back({weights.rms_norm(layer_module(layer, "attn_norm")), load_attention(config, weights, layer),
                         norm_if_any(weights, layer, "post_attention_norm"),
                         weights.rms_norm(layer_module(layer, "ffn_norm")), feed_forward_of(layer),
                         norm_if_any(weights, layer, "post_ffw_norm")});
    }
  }

  Tensor hidden_states(Batch& batch) const override {
    Rotations rotations(config(), batch);
    Tensor x = embed(batch);
    for (const DecoderBlock& block : blocks_) {
      batch.enter(block.attention.layer, x);
      x = block(x, batch, rotations.enter(block.attention.layer));
    }
    return final_norm(x);
  }

 private:
  std::vector<DecoderBlock> blocks_;
};

Rotation rotation_of(const RopeConfig& rope, const Batch& batch) {
  return {rope_table(batch.positions(), rope.frequencies(), static_cast<float>(rope.magnitude)), rope.pairing};
}

}  // namespace

void list_attention(const ModelConfig& config, WeightList& list, KvShape kv) {
  const auto projection = [&](const char* gguf, const char* hugging_face, std::int64_t heads, bool turns) {
    const bool interleaved = turns && config.family->positions == Positions::rotary_interleaved_in_gguf;
    list.linear(gguf, hugging_face, {heads * kv.head_dim, config.width},
                {.bias = config.qkv_bias, .interleaved_heads = interleaved ? heads : 0});
  };
  projection("attn_q", "self_attn.q_proj", config.heads * (config.gated_attention ? 2 : 1), true);
  projection("attn_k", "self_attn.k_proj", kv.kv_heads, true);
  projection("attn_v", "self_attn.v_proj", kv.kv_heads, false);
  list.linear("attn_output", "self_attn.o_proj", {config.width, config.heads * kv.head_dim},
              {.bias = config.attention_output_bias});
}

void list_feed_forward(const ModelConfig& config, WeightList& list, std::int64_t inner_width) {
  const LinearForm form{.bias = config.feed_forward_bias};
  list.linear("ffn_gate", "mlp.gate_proj", {inner_width, config.width}, form);
  list.linear("ffn_up", "mlp.up_proj", {inner_width, config.width}, form);
  list.linear("ffn_down", "mlp.down_proj", {config.width, inner_width}, form);
}

void list_head_norms(WeightList& list, std::int64_t head_dim, double gain_offset) {
  list.rms_norm("attn_q_norm", "self_attn.q_norm", head_dim, gain_offset);
  list.rms_norm("attn_k_norm", "self_attn.k_norm", head_dim, gain_offset);
}

void list_decoder(const ModelConfig& config, WeightList& list, const std::function<void(std::int64_t)>& list_layer,
                  double gain_offset) {
  list.vocabulary("embed_tokens", {config.vocabulary, config.width});
  list.rms_norm("output_norm", "norm", config.width, gain_offset);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    list.start_layer(layer, "layers");
    list.rms_norm("attn_norm", "input_layernorm", config.width, gain_offset);
    list_layer(layer);
  }
}

void list_llama_attention(const ModelConfig& config, WeightList& list) {
  list_attention(config, list, {config.kv_heads, config.head_dim});
  list.rms_norm("ffn_norm", "post_attention_layernorm", config.width);
}

Attention load_attention(const ModelConfig& config, const Weights& weights, std::int64_t layer) {
  const KvShape& kv = config.attended_state(layer).kv;
  const std::int64_t queries = config.heads * kv.head_dim;
  const std::int64_t keys = kv.kv_heads * kv.head_dim;
  const std::string joined = layer_module(layer, "attn_qkv");
  const auto projection = [&](const char* module, std::int64_t first, std::int64_t count) {
    return weights.has(joined) ? weights.linear_rows(joined, first, count)
                               : weights.linear(layer_module(layer, module));
  };
  return {.layer = layer,
          .head_dim = kv.head_dim,
          .query = projection("attn_q", 0, queries),
          .key = projection("attn_k", queries, keys),
          .value = projection("attn_v", queries + keys, keys),
          .output = weights.linear(layer_module(layer, "attn_output")),
          .query_norm = norm_if_any(weights, layer, "attn_q_norm"),
          .key_norm = norm_if_any(weights, layer, "attn_k_norm"),
          .scale = config.attention_scale,
          .soft_cap = static_cast<float>(config.attention_soft_cap),
          .is_gated = config.gated_attention};
}

GatedFeedForward load_feed_forward(const ModelConfig& config, const Weights& weights, std::int64_t layer) {
  const std::string gate = layer_module(layer, "ffn_gate");
  const std::string up = layer_module(layer, "ffn_up");
  const Projection down = weights.linear(layer_module(layer, "ffn_down"));
  if (weights.has(gate)) return {weights.linear(gate), weights.linear(up), down, config.activation};
  const std::int64_t inner = down.weight.size(1);
  return {weights.linear_rows(up, 0, inner), weights.linear_rows(up, inner, inner), down, config.activation};
}

Rotations::Rotations(const ModelConfig& config, const Batch& batch)
    : config_(config),
      batch_(batch),
      usual_(rotation_of(config.rope, batch)),
      windowed_(config.window_rope ? rotation_of(*config.window_rope, batch) : Rotation{}) {}

const Rotation& Rotations::enter(std::int64_t layer) {
  Rotation& rotation = windowed_.table && config_.attended_state(layer).window > 0 ? windowed_ : usual_;
  batch_.enter(layer, rotation.table);
  return rotation;
}

void Rotations::leave(std::int64_t layer) {
  for (Tensor* table : {&usual_.table, &windowed_.table}) {
    batch_.enter(layer, *table);
    if (*table) *table = batch_.kept_rows(layer, *table);
  }
}

Decoder::Decoder(const ModelConfig& config, const Weights& weights)
    : config_(config),
      embedding_(weights.embedding("token_embd")),
      norm_(weights.rms_norm("output_norm")),
      head_(weights.head(embedding_)) {}

Tensor Decoder::embed(const Batch& batch) const {
  const Tensor x = embedding_(batch.tokens());
  return config_.embedding_scale == 1 ? x : x * config_.embedding_scale;
}

Tensor Decoder::logits(const Tensor& hidden) const {
  if (!head_.weight)
    fail<UnsupportedError>("this model was saved without a head, so it can embed text but not write it");
  const double cap = config_.logit_soft_cap;
  return cap == 0 ? head_(hidden) : tanh(head_(hidden) / cap) * cap;
}

std::unique_ptr<Model> make_decoder(const ModelConfig& config, const Weights& weights,
                                    const std::function<AnyFeedForward(std::int64_t layer)>& feed_forward_of) {
  return std::make_unique<PlainDecoder>(config, weights, feed_forward_of);
}

std::unique_ptr<Model> make_dense_decoder(const ModelConfig& config, const Weights& weights) {
  return make_decoder(config, weights, [&](std::int64_t layer) { return load_feed_forward(config, weights, layer); });
}

}  // namespace treadle

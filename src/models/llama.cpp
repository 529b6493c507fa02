// Touvron et al., "LLaMA: Open and Efficient Foundation Language Models", with Llama 2's grouped heads.

#include "models/family.h"
#include "models/weights.h"
#include "nn/attention.h"

namespace treadle {
namespace {

struct LlamaBlock {
  RmsNorm attention_norm;
  Attention attention;
  RmsNorm feed_forward_norm;
  GatedFeedForward feed_forward;

  Tensor operator()(Tensor x, Batch& batch, const Rotation& rotation) const {
    const Tensor residual = batch.kept_rows(attention.layer, x);
    x = residual + attention(attention_norm(x), batch, rotation);
    return x + feed_forward(feed_forward_norm(x));
  }
};

LlamaBlock load_block(const ModelConfig& config, const Weights& weights, std::int64_t layer) {
  const auto linear = [&](const char* module) { return weights.linear(layer_module(layer, module)); };
  const auto norm = [&](const char* module) { return weights.rms_norm(layer_module(layer, module)); };
  const auto norm_if_any = [&](const char* module) {
    return weights.has(layer_module(layer, module)) ? std::optional(norm(module)) : std::nullopt;
  };
  return {
      norm("attn_norm"),
      {layer, config.head_dim, linear("attn_q"), linear("attn_k"), linear("attn_v"), linear("attn_output"),
       norm_if_any("attn_q_norm"), norm_if_any("attn_k_norm")},
      norm("ffn_norm"),
      {linear("ffn_gate"), linear("ffn_up"), linear("ffn_down"), config.activation},
  };
}

class Llama final : public Model {
 public:
  Llama(const ModelConfig& config, const Weights& weights)
      : rope_(config.rope),
        embedding_(weights.embedding("token_embd")),
        norm_(weights.rms_norm("output_norm")),
        head_(weights.head(embedding_)) {
    for (std::int64_t layer = 0; layer < config.layers; ++layer) blocks_.push_back(load_block(config, weights, layer));
  }

  Tensor operator()(Batch& batch) const override {
    Rotation rotation{rope_table(batch.positions(), rope_.frequencies()), rope_.pairing};
    Tensor x = embedding_(batch.tokens());
    for (const LlamaBlock& block : blocks_) {
      batch.enter(block.attention.layer, x, rotation.table);
      x = block(x, batch, rotation);
    }
    return head_(norm_(x));
  }

 private:
  RopeConfig rope_;
  Embedding embedding_;
  std::vector<LlamaBlock> blocks_;
  RmsNorm norm_;
  Linear head_;
};

void list_weights(const ModelConfig& config, WeightList& list) {
  const std::int64_t width = config.width;
  const std::int64_t inner = config.feed_forward_width;
  const auto projection = [&](const char* gguf, const char* hugging_face, std::int64_t heads, bool turns) {
    const bool interleaved = turns && config.family->positions == Positions::rotary_interleaved_in_gguf;
    list.linear(gguf, hugging_face, {heads * config.head_dim, width},
                {.bias = config.qkv_bias, .interleaved_heads = interleaved ? heads : 0});
  };

  list.vocabulary("embed_tokens", {config.vocabulary, width});
  list.rms_norm("output_norm", "norm", width);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    list.start_layer(layer, "layers");
    list.rms_norm("attn_norm", "input_layernorm", width);
    projection("attn_q", "self_attn.q_proj", config.heads, true);
    projection("attn_k", "self_attn.k_proj", config.kv_heads, true);
    projection("attn_v", "self_attn.v_proj", config.kv_heads, false);
    list.linear("attn_output", "self_attn.o_proj", {width, config.heads * config.head_dim},
                {.bias = config.attention_output_bias});
    list.rms_norm("ffn_norm", "post_attention_layernorm", width);
    list.linear("ffn_gate", "mlp.gate_proj", {inner, width}, {.bias = config.feed_forward_bias});
    list.linear("ffn_up", "mlp.up_proj", {inner, width}, {.bias = config.feed_forward_bias});
    list.linear("ffn_down", "mlp.down_proj", {width, inner}, {.bias = config.feed_forward_bias});
  }
}

}  // namespace

Family llama_family() {
  using C = ModelConfig;
  return {
      .name = "llama",
      .tensor_prefix = "model.",
      .sizes =
          {
              {&C::vocabulary, "vocab_size", "vocab_size"},
              {&C::context, "max_position_embeddings", "context_length", [](const C&) { return std::int64_t{2048}; }},
              {&C::layers, "num_hidden_layers", "block_count"},
              {&C::width, "hidden_size", "embedding_length"},
              {&C::feed_forward_width, "intermediate_size", "feed_forward_length"},
              {&C::heads, "num_attention_heads", "attention.head_count"},
              {&C::kv_heads, "num_key_value_heads", "attention.head_count_kv", [](const C& c) { return c.heads; }},
              {&C::head_dim, "head_dim", "attention.key_length", [](const C& c) { return c.width / c.heads; }},
          },
      .norm_epsilon = {"rms_norm_eps", "attention.layer_norm_rms_epsilon", 1e-6},
      .activation = {"hidden_act", Activation::silu},
      .positions = Positions::rotary_interleaved_in_gguf,
      .fixed_settings = {{"sliding_window"}, {"rope_interleaved", "false"}},
      .list_weights = list_weights,
      .ignored_tensors = {".rotary_emb.inv_freq"},
      .make = make_model<Llama>,
  };
}

}  // namespace treadle

// Radford et al., "Language Models are Unsupervised Multitask Learners".

#include "models/family.h"
#include "models/weights.h"
#include "nn/attention.h"

namespace treadle {
namespace {

struct Gpt2Block {
  LayerNorm attention_norm;
  Attention attention;
  LayerNorm feed_forward_norm;
  FeedForward feed_forward;

  Tensor operator()(Tensor x, Batch& batch) const {
    const Tensor residual = batch.kept_rows(attention.layer, x);
    x = residual + attention(attention_norm(x), batch);
    return x + feed_forward(feed_forward_norm(x));
  }
};

Gpt2Block load_block(const ModelConfig& config, const Weights& weights, std::int64_t layer) {
  const auto linear = [&](const char* module) { return weights.linear(layer_module(layer, module)); };
  const auto norm = [&](const char* module) { return weights.layer_norm(layer_module(layer, module)); };
  const auto qkv = [&](int part) {
    return weights.linear_rows(layer_module(layer, "attn_qkv"), part * config.width, config.width);
  };
  return {
      norm("attn_norm"),
      Attention{layer, config.head_dim, qkv(0), qkv(1), qkv(2), linear("attn_output")},
      norm("ffn_norm"),
      FeedForward{linear("ffn_up"), linear("ffn_down"), config.activation},
  };
}

class Gpt2 final : public Model {
 public:
  Gpt2(const ModelConfig& config, const Weights& weights)
      : token_embedding_(weights.embedding("token_embd")),
        position_embedding_(weights.embedding("position_embd")),
        norm_(weights.layer_norm("output_norm")),
        head_(weights.head(token_embedding_)) {
    for (std::int64_t layer = 0; layer < config.layers; ++layer) blocks_.push_back(load_block(config, weights, layer));
  }

  Tensor hidden_states(Batch& batch) const override {
    Tensor x = token_embedding_(batch.tokens()) + position_embedding_(batch.positions());
    for (const Gpt2Block& block : blocks_) {
      batch.enter(block.attention.layer, x);
      x = block(x, batch);
    }
    return norm_(x);
  }

  Tensor logits(const Tensor& hidden) const override { return head_(hidden); }

 private:
  EmbeddingTable token_embedding_;
  EmbeddingTable position_embedding_;
  std::vector<Gpt2Block> blocks_;
  LayerNorm norm_;
  Projection head_;
};

void list_weights(const ModelConfig& config, WeightList& list) {
  const std::int64_t width = config.width;
  const LinearForm conv1d{.bias = true, .transposed = true};
  list.vocabulary("wte", {config.vocabulary, width});
  list.positions("wpe", {config.context, width});
  list.layer_norm("output_norm", "ln_f", width);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    list.start_layer(layer, "h");
    list.layer_norm("attn_norm", "ln_1", width);
    list.linear("attn_qkv", "attn.c_attn", {3 * width, width}, conv1d);
    list.linear("attn_output", "attn.c_proj", {width, width}, conv1d);
    list.layer_norm("ffn_norm", "ln_2", width);
    list.linear("ffn_up", "mlp.c_fc", {config.feed_forward_width, width}, conv1d);
    list.linear("ffn_down", "mlp.c_proj", {width, config.feed_forward_width}, conv1d);
  }
}

}  // namespace

Family gpt2_family() {
  using C = ModelConfig;
  return {
      .name = "gpt2",
      .tensor_prefix = "transformer.",
      .sizes =
          {
              {&C::vocabulary, "vocab_size", "vocab_size"},
              {&C::context, "n_positions", "context_length"},
              {&C::layers, "n_layer", "block_count"},
              {&C::width, "n_embd", "embedding_length"},
              {&C::feed_forward_width, "n_inner", "feed_forward_length", [](const C& c) { return 4 * c.width; }},
              {&C::heads, "n_head", "attention.head_count"},
              {&C::kv_heads, "", "", [](const C& c) { return c.heads; }},
              {&C::head_dim, "", "", even_head_dim},
          },
      .norm_epsilon = {"layer_norm_epsilon", "attention.layer_norm_epsilon", 1e-5},
      .activation = {"activation_function", Activation::gelu_tanh},
      .positions = Positions::learned,
      .fixed_settings = {{"scale_attn_weights", "true"}, {"scale_attn_by_inverse_layer_idx", "false"}},
      .list_weights = list_weights,
      .ignored_tensors = {".attn.bias", ".attn.masked_bias"},
      .make = make_model<Gpt2>,
  };
}

}  // namespace treadle

// Touvron et al., "LLaMA: Open and Efficient Foundation Language Models", with Llama 2's grouped heads.

#include "models/decoder.h"

namespace treadle {
namespace {

void list_weights(const ModelConfig& config, WeightList& list) {
  list_decoder(config, list, [&](std::int64_t) {
    list_llama_attention(config, list);
    list_feed_forward(config, list, config.feed_forward_width);
  });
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
              {&C::context, "max_position_embeddings", "context_length", constant_size<2048>},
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
      .make = make_dense_decoder,
  };
}

}  // namespace treadle

// Yang et al., "Qwen3 Technical Report": a Llama that normalises each head of its queries and keys.

#include "models/family.h"

namespace treadle {
namespace {

void list_weights(const ModelConfig& config, WeightList& list) {
  llama_family().list_weights(config, list);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    list.start_layer(layer, "layers");
    list.rms_norm("attn_q_norm", "self_attn.q_norm", config.head_dim);
    list.rms_norm("attn_k_norm", "self_attn.k_norm", config.head_dim);
  }
}

}  // namespace

Family qwen3_family() {
  Family family = llama_family();
  family.name = "qwen3";
  family.positions = Positions::rotary;
  family.fixed_settings = {{"use_sliding_window", "false"}, {"mlp_bias", "false"}};
  family.list_weights = list_weights;
  for (SizeKey& size : family.sizes) {
    if (size.member == &ModelConfig::context) size.fallback = [](const ModelConfig&) { return std::int64_t{32768}; };
    if (size.member == &ModelConfig::head_dim) size.fallback = [](const ModelConfig&) { return std::int64_t{128}; };
  }
  return family;
}

}  // namespace treadle

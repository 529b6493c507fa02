// Yang et al., "Qwen3 Technical Report": a Llama that normalises each head of its queries and keys.

#include "models/decoder.h"

namespace treadle {
namespace {

void list_weights(const ModelConfig& config, WeightList& list) {
  list_decoder(config, list, [&](std::int64_t) {
    list_llama_attention(config, list);
    list_head_norms(list, config.head_dim);
    list_feed_forward(config, list, config.feed_forward_width);
  });
}

}  // namespace

Family qwen3_family() {
  Family family = llama_family();
  family.name = "qwen3";
  family.size(&ModelConfig::context).fallback = constant_size<32768>;
  family.size(&ModelConfig::head_dim).fallback = constant_size<128>;
  family.positions = Positions::rotary;
  family.windows = {.fallback = 4096, .has_switch = true, .full_layers = 28};
  family.fixed_settings = {{"mlp_bias", "false"}};
  family.list_weights = list_weights;
  return family;
}

}  // namespace treadle

// Yang et al., "Qwen2 Technical Report": a Llama with biases on its queries, keys and values.

#include "models/family.h"

namespace treadle {

Family qwen2_family() {
  Family family = llama_family();
  family.name = "qwen2";
  family.size(&ModelConfig::context).fallback = constant_size<32768>;
  family.positions = Positions::rotary;
  family.windows = {.fallback = 4096, .has_switch = true, .full_layers = 28};
  family.fixed_settings = {{"mlp_bias", "false"}};
  family.read_json = [](const JsonValue&, ModelConfig& config) {
    config.qkv_bias = true;
    config.attention_output_bias = false;
  };
  return family;
}

}  // namespace treadle

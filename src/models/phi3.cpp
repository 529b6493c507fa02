// Abdin et al., "Phi-3 Technical Report": a Llama that stores its projections joined, and may turn part of each head.

#include "models/decoder.h"

namespace treadle {
namespace {

void list_weights(const ModelConfig& config, WeightList& list) {
  const std::int64_t width = config.width;
  list_decoder(config, list, [&](std::int64_t) {
    list.linear("attn_qkv", "self_attn.qkv_proj", {(config.heads + 2 * config.kv_heads) * config.head_dim, width});
    list.linear("attn_output", "self_attn.o_proj", {width, config.heads * config.head_dim});
    list.rms_norm("ffn_norm", "post_attention_layernorm", width);
    list.linear("ffn_up", "mlp.gate_up_proj", {2 * config.feed_forward_width, width});
    list.linear("ffn_down", "mlp.down_proj", {width, config.feed_forward_width});
  });
}

}  // namespace

Family phi3_family() {
  Family family = llama_family();
  family.name = "phi3";
  family.size(&ModelConfig::context).fallback = constant_size<4096>;
  family.norm_epsilon.fallback = 1e-5;
  family.positions = Positions::rotary;
  family.rope.part = 1;
  family.rope.original_context = 4096;
  family.windows = WindowRule{};
  family.fixed_settings = {{"attention_bias", "false"}, {"mlp_bias", "false"}, {"layer_types"}};
  family.list_weights = list_weights;
  return family;
}

}  // namespace treadle

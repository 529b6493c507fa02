// Gemma Team, "Gemma 2: Improving Open Language Models at a Practical Size" and "Gemma 3 Technical Report".
//
// Windowed layers lie between global ones, and each half of a layer has a norm after it as well as before. Gemma 2 caps
// its scores and its logits. Gemma 3 normalises its heads instead, and turns them more slowly in the global layers.

#include <cmath>

#include "models/decoder.h"
#include "models/settings.h"

namespace treadle {
namespace {

constexpr std::string_view kAttentionCap = "attn_logit_softcapping";
constexpr std::string_view kLogitCap = "final_logit_softcapping";
constexpr std::string_view kScale = "attention.scale";

struct Version {
  /// The defaults of the caps.
  double attention_cap;
  double logit_cap;
  bool has_head_norms;
  /// The depth by which GGUF's readers know the model of 27B.
  std::int64_t largest_layers;
};

constexpr Version kGemma2{.attention_cap = 50, .logit_cap = 30, .has_head_norms = false, .largest_layers = 46};
constexpr Version kGemma3{.attention_cap = 0, .logit_cap = 0, .has_head_norms = true, .largest_layers = 62};

double inverse_root(std::int64_t size) { return 1 / std::sqrt(static_cast<double>(size)); }

/// What a GGUF file means if it does not say.
double implied_scale(const ModelConfig& config, const Version& version) {
  return inverse_root(config.layers == version.largest_layers ? config.width / config.heads : config.head_dim);
}

template <const Version& kVersion>
void read_json(const JsonValue& json, ModelConfig& config) {
  const auto cap = [&](std::string_view key, double usual) {
    return is_turned_off(json, key) ? 0 : json.get_or(key, usual);
  };
  config.embedding_scale = std::sqrt(static_cast<double>(config.width));
  config.attention_scale = inverse_root(read_size(json, "query_pre_attn_scalar", 256));
  config.attention_soft_cap = cap(kAttentionCap, kVersion.attention_cap);
  config.logit_soft_cap = cap(kLogitCap, kVersion.logit_cap);
}

template <const Version& kVersion>
void read_gguf(GgufKeyReader& keys, ModelConfig& config) {
  config.embedding_scale = std::sqrt(static_cast<double>(config.width));
  config.attention_scale = keys.get_or(kScale, implied_scale(config, kVersion));
  config.attention_soft_cap = keys.get_or(kAttentionCap, kVersion.attention_cap);
  config.logit_soft_cap = keys.get_or(kLogitCap, kVersion.logit_cap);
}

template <const Version& kVersion>
void write_gguf(const ModelConfig& config, GgufKeyWriter& keys) {
  const double scale = config.attention_scale.value_or(inverse_root(config.head_dim));
  if (scale != implied_scale(config, kVersion)) keys.set_ours(kScale, static_cast<float>(scale));
  const auto set_cap = [&](std::string_view key, double cap, double usual) {
    if (cap != 0) keys.set_float(key, cap);
    if (cap == 0 && usual != 0) keys.set_ours(key, 0.0F);
  };
  set_cap(kAttentionCap, config.attention_soft_cap, kVersion.attention_cap);
  set_cap(kLogitCap, config.logit_soft_cap, kVersion.logit_cap);
}

template <const Version& kVersion>
void list_weights(const ModelConfig& config, WeightList& list) {
  // A folder stores each gain less 1.
  constexpr double offset = 1;
  const auto list_layer = [&](std::int64_t) {
    list_attention(config, list, {config.kv_heads, config.head_dim});
    if (kVersion.has_head_norms) list_head_norms(list, config.head_dim, offset);
    list.rms_norm("post_attention_norm", "post_attention_layernorm", config.width, offset);
    list.rms_norm("ffn_norm", "pre_feedforward_layernorm", config.width, offset);
    list_feed_forward(config, list, config.feed_forward_width);
    list.rms_norm("post_ffw_norm", "post_feedforward_layernorm", config.width, offset);
  };
  list_decoder(config, list, list_layer, offset);
}

template <const Version& kVersion>
Family gemma_family() {
  using C = ModelConfig;
  Family family = llama_family();
  // The text_config of a published Gemma 3 leaves out whatever has its default value.
  family.size(&C::layers).fallback = constant_size<26>;
  family.size(&C::width).fallback = constant_size<2304>;
  family.size(&C::feed_forward_width).fallback = constant_size<9216>;
  family.size(&C::heads).fallback = constant_size<8>;
  family.size(&C::kv_heads).fallback = constant_size<4>;
  family.size(&C::head_dim).fallback = constant_size<256>;
  family.activation = {"hidden_activation", Activation::gelu_tanh};
  family.positions = Positions::rotary;
  family.fixed_settings = {{"use_bidirectional_attention", "false"}, {"mlp_bias", "false"}};
  family.read_json = read_json<kVersion>;
  family.read_gguf = read_gguf<kVersion>;
  family.write_gguf = write_gguf<kVersion>;
  family.list_weights = list_weights<kVersion>;
  return family;
}

}  // namespace

Family gemma2_family() {
  Family family = gemma_family<kGemma2>();
  family.name = "gemma2";
  family.size(&ModelConfig::vocabulary).fallback = constant_size<256000>;
  family.size(&ModelConfig::context).fallback = constant_size<8192>;
  family.windows = {.fallback = 4096, .gguf_fallback = 4096, .period = 2};
  return family;
}

Family gemma3_family() {
  Family family = gemma_family<kGemma3>();
  family.name = "gemma3_text";
  family.multimodal_name = family.gguf_name = "gemma3";
  family.size(&ModelConfig::vocabulary).fallback = constant_size<262208>;
  family.size(&ModelConfig::context).fallback = constant_size<131072>;
  family.rope = {.base = 1'000'000, .window_base = 10'000};
  family.windows = {.fallback = 4096, .period = 6};
  family.fixed_settings.push_back({kAttentionCap});
  family.ignored_towers = {"vision_tower.", "multi_modal_projector."};
  return family;
}

}  // namespace treadle

// Gemma 4's settings, in both kinds of file.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "base/fail.h"
#include "base/log.h"
#include "models/gemma4.h"

namespace treadle {
namespace {

constexpr std::string_view kLogitCap = "final_logit_softcapping";
constexpr std::string_view kFeedForwardWidths = "feed_forward_length";
constexpr std::string_view kKvHeads = "attention.head_count_kv";
constexpr std::string_view kGlobalKeyWidth = "attention.key_length";
constexpr std::string_view kGlobalValueWidth = "attention.value_length";
constexpr std::string_view kWindowValueWidth = "attention.value_length_swa";
constexpr std::string_view kSharedLayers = "attention.shared_kv_layers";
constexpr std::string_view kLayerInputWidth = "embedding_length_per_layer_input";

constexpr std::int64_t kLargestHeadSize = 1 << 14;
constexpr std::int64_t kGlobalPeriod = 6;

/// Makes each of the last `count` layers use the keys and values of the last layer of its kind before them.
void share_last_layers(std::int64_t count, std::string_view source, std::string_view key, ModelConfig& config) {
  if (count < 0 || count >= config.layers) {
    fail<FormatError>("{}: {} must be from 0 to {}, not {}", source, key, config.layers - 1, count);
  }
  std::vector<LayerState>& states = config.layer_states;
  const std::int64_t first = config.layers - count;
  for (std::int64_t layer = first; layer < config.layers; ++layer) {
    std::int64_t owner = first - 1;
    while (owner >= 0 && states[owner].kind != states[layer].kind) --owner;
    if (owner < 0) fail<FormatError>("{}: {} leaves layer {} none of its kind to share with", source, key, layer);
    states[layer] = LayerState::shared_with(owner);
  }
}

// ---- config.json ----

/// As transformers now saves the shapes of the heads: for some layers by their numbers, what they have of their own.
void read_overrides(const JsonValue& overrides, ModelConfig& config) {
  for (const auto& [number, settings] : overrides.members()) {
    std::int64_t layer = -1;
    const char* end = number.data() + number.size();
    if (std::from_chars(number.data(), end, layer).ptr != end || layer < 0 || layer >= config.layers) {
      overrides.fail_expecting(fmt::format("keyed by the numbers of layers, from 0 to {}", config.layers - 1));
    }
    for (const auto& [key, value] : settings.members()) {
      if (key != "head_dim" && key != "num_key_value_heads") refuse(value, "head_dim and num_key_value_heads there");
    }
    KvShape& kv = config.layer_states[layer].kv;
    kv = {read_size(settings, "num_key_value_heads", kv.kv_heads, kLargestHeadSize),
          read_size(settings, "head_dim", kv.head_dim, kLargestHeadSize)};
  }
  for (const LayerState& state : config.layer_states) {
    if (state.kv.head_dim != config.head_dim_of(state.kind)) refuse(overrides, "one head_dim for each kind of layer");
  }
  config.head_dim = config.head_dim_of(StateKind::windowed);
}

void read_layer_states(const JsonValue& json, bool keys_are_values, ModelConfig& config) {
  if (!json.contains("layer_types") && json.get_or("sliding_window_pattern", kGlobalPeriod) != kGlobalPeriod) {
    refuse(json.at("sliding_window_pattern"), "6, or a list of layer_types");
  }
  // Whatever the list of types says.
  config.layer_states.back() = LayerState::full(config.layer_states.back().kv);

  if (const std::optional<JsonValue> overrides = json.child("per_layer_config")) {
    read_overrides(*overrides, config);
  } else {
    const KvShape global{
        keys_are_values ? read_size(json, "num_global_key_value_heads", config.kv_heads) : config.kv_heads,
        read_size(json, "global_head_dim", 512, kLargestHeadSize)};
    for (LayerState& state : config.layer_states) {
      if (state.kind == StateKind::full) state.kv = global;
    }
  }
  constexpr std::string_view key = "num_kv_shared_layers";
  share_last_layers(json.get_or<std::int64_t>(key, 0), json.source(), key, config);
}

/// All that the unified models have.
Gemma4Settings read_basics(const JsonValue& json, ModelConfig& config) {
  // Without it, the global layers would be given plain RoPE.
  json.at("rope_parameters").at("full_attention");
  config.embedding_scale = std::sqrt(config.width);
  config.logit_soft_cap = json.get_or(kLogitCap, 0.0);

  Gemma4Settings own{.keys_are_values = json.get_or("attention_k_eq_v", false)};
  read_layer_states(json, own.keys_are_values, config);
  const bool doubles = json.get_or("use_double_wide_mlp", false);
  for (const LayerState& state : config.layer_states) {
    own.feed_forward_widths.push_back(config.feed_forward_width * (doubles && state.kind == StateKind::shared ? 2 : 1));
  }
  return own;
}

void read_json(const JsonValue& json, ModelConfig& config) {
  Gemma4Settings own = read_basics(json, config);
  if (constexpr std::string_view key = "hidden_size_per_layer_input"; json.get_or(key, 1) != 0) {
    own.layer_input_width = read_size(json, key, 256);
    if (read_size(json, "vocab_size_per_layer_input", 262144) != config.vocabulary) {
      fail<UnsupportedError>("{}: treadle implements only a vocab_size_per_layer_input that equals vocab_size",
                             json.source());
    }
  }
  if (json.get_or("enable_moe_block", false)) {
    own.mixture = {read_size(json, "moe_intermediate_size"), read_expert_counts(json, "top_k_experts", config)};
  }
  config.own_settings = own;
}

// ---- GGUF ----

/// From a list with a size for each layer, or from one size for all.
std::vector<std::int64_t> read_by_layer(GgufKeyReader& keys, std::string_view key, std::int64_t layers) {
  const std::string& source = keys.file().source();
  std::vector<std::int64_t> sizes(layers);
  if (keys.is_list(key)) {
    sizes = keys.get_or(key, sizes);
  } else {
    std::ranges::fill(sizes, keys.size(key));
  }
  if (std::ssize(sizes) != layers)
    fail<FormatError>("{}: {} must have an entry for each of {} layers", source, key, layers);
  for (const std::int64_t size : sizes) checked_size(size, source, key);
  return sizes;
}

void write_by_layer(GgufKeyWriter& keys, std::string_view key, const std::vector<std::int64_t>& sizes) {
  if (std::ranges::count(sizes, sizes.front()) == std::ssize(sizes)) {
    keys.set_size(key, sizes.front());
  } else {
    keys.set(key, std::vector<std::int32_t>(sizes.begin(), sizes.end()));
  }
}

void read_gguf(GgufKeyReader& keys, ModelConfig& config) {
  const GgufFile& file = keys.file();
  config.embedding_scale = std::sqrt(config.width);
  config.logit_soft_cap = keys.get_or(kLogitCap, 0.0);
  Gemma4Settings own{.feed_forward_widths = read_by_layer(keys, kFeedForwardWidths, config.layers)};
  config.feed_forward_width = own.feed_forward_widths.front();
  if (keys.get_or(kLayerInputWidth, 0) != 0) own.layer_input_width = keys.size(kLayerInputWidth);

  const std::int64_t global_head_dim = keys.size(kGlobalKeyWidth, {}, kLargestHeadSize);
  keys.allow_only(kGlobalValueWidth, global_head_dim);
  keys.allow_only(kWindowValueWidth, config.head_dim);
  const std::vector<std::int64_t> kv_heads = read_by_layer(keys, kKvHeads, config.layers);
  config.kv_heads = kv_heads.front();
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    LayerState& state = config.layer_states[layer];
    state.kv = {kv_heads[layer], state.kind == StateKind::full ? global_head_dim : config.head_dim};
  }
  share_last_layers(keys.get_or<std::int64_t>(kSharedLayers, 0), file.source(), kSharedLayers, config);

  // Only the tensors say these two.
  const auto global = std::ranges::find(config.layer_states, StateKind::full, &LayerState::kind);
  own.keys_are_values = file.find(layer_module(global - config.layer_states.begin(), "attn_v.weight")) == nullptr;
  if (has_router(file, 0)) own.mixture = {keys.size(kExpertWidthKey), read_expert_counts(keys, config)};
  keys.ignore(kExpertWidthKey);
  config.own_settings = own;
}

void warn_of_limits_of_llama_cpp(const ModelConfig& config, std::int64_t first_shared) {
  const auto warn = [](std::string_view trait) {
    log(LogLevel::warning, "llama.cpp cannot open a gemma4 model {}", trait);
  };
  if (config.qkv_bias) warn("with attention_bias");
  if (config.rope.divisors.empty()) warn("whose global RoPE is not proportional");
  const auto has_other_owner = [&](const LayerState& state) {
    if (state.kind != StateKind::shared) return false;
    return state.owner != first_shared - (config.layer_states[state.owner].window > 0 ? 2 : 1);
  };
  if (std::ranges::any_of(config.layer_states, has_other_owner)) {
    warn("unless a windowed and then a global layer come just before those that share");
  }
}

void write_gguf(const ModelConfig& config, GgufKeyWriter& keys) {
  const auto& own = config.own<Gemma4Settings>();
  const std::int64_t shared = std::ranges::count(config.layer_states, StateKind::shared, &LayerState::kind);
  std::vector<bool> windowed;
  std::vector<std::int64_t> kv_heads;
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    windowed.push_back(config.attended_state(layer).window > 0);
    kv_heads.push_back(config.attended_state(layer).kv.kv_heads);
  }
  keys.set("attention.sliding_window_pattern", windowed);
  keys.set_size(kSharedLayers, shared);
  write_by_layer(keys, kKvHeads, kv_heads);
  write_by_layer(keys, kFeedForwardWidths, own.feed_forward_widths);
  keys.set_size(kGlobalKeyWidth, config.head_dim_of(StateKind::full));
  keys.set_size(kGlobalValueWidth, config.head_dim_of(StateKind::full));
  keys.set_size(kWindowValueWidth, config.head_dim);
  keys.set_size(kLayerInputWidth, own.layer_input_width);
  // Where the key is absent, llama.cpp caps at 30.
  keys.set_float(kLogitCap, config.logit_soft_cap);
  warn_of_limits_of_llama_cpp(config, config.layers - shared);
  if (config.experts == 0) return;
  write_expert_counts(config, own.mixture, keys);
  keys.set_size(kExpertWidthKey, own.mixture.inner_width);
}

}  // namespace

Family gemma4_family() {
  using C = ModelConfig;
  return {
      .name = "gemma4_text",
      .multimodal_name = "gemma4",
      .gguf_name = "gemma4",
      .tensor_prefix = "model.",
      // Those with no key in GGUF may be lists there, and are left to the hooks.
      .sizes =
          {
              {&C::vocabulary, "vocab_size", "vocab_size", constant_size<262144>},
              {&C::context, "max_position_embeddings", "context_length", constant_size<131072>},
              {&C::layers, "num_hidden_layers", "block_count", constant_size<30>},
              {&C::width, "hidden_size", "embedding_length", constant_size<2304>},
              {&C::feed_forward_width, "intermediate_size", "", constant_size<9216>},
              {&C::heads, "num_attention_heads", "attention.head_count", constant_size<8>},
              {&C::kv_heads, "num_key_value_heads", "", constant_size<4>},
              {&C::head_dim, "head_dim", "attention.key_length_swa", constant_size<256>},
          },
      .norm_epsilon = {"rms_norm_eps", "attention.layer_norm_rms_epsilon", 1e-6},
      .activation = {"hidden_activation", Activation::gelu_tanh},
      .positions = Positions::rotary,
      .rope = {.base = 1'000'000, .window_base = 10'000},  // NOLINT(custom-unnamed-inner-aggregate): only numbers.
      .windows = WindowRule{.fallback = 512, .period = kGlobalPeriod},
      // Images may look both ways, which leaves text as it is.
      .fixed_settings = {{"use_bidirectional_attention", "\"vision\""}, {"mlp_bias", "false"}},
      .read_json = read_json,
      .read_gguf = read_gguf,
      .write_gguf = write_gguf,
      .list_weights = list_gemma4_weights,
      .ignored_towers = {"vision_tower.", "audio_tower.", "embed_vision.", "embed_audio.", "vision_embedder."},
      .make = make_gemma4,
  };
}

Family gemma4_unified_family() {
  Family family = gemma4_family();
  family.name = "gemma4_unified_text";
  family.multimodal_name = "gemma4_unified";
  family.size(&ModelConfig::context).fallback = constant_size<262144>;
  family.windows = WindowRule{.fallback = 1024, .period = kGlobalPeriod};
  family.read_json = [](const JsonValue& json, ModelConfig& config) {
    config.own_settings = read_basics(json, config);
  };
  return family;
}

}  // namespace treadle

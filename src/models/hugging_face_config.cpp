#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "models/settings.h"

namespace treadle {
namespace {

constexpr std::array kSettingsOfEveryFamily{
    FixedSetting{"quantization_config"},
    FixedSetting{"add_cross_attention", "false"},
};

constexpr std::array<std::pair<std::string_view, Activation>, 7> kActivations{{
    {"silu", Activation::silu},
    {"swish", Activation::silu},
    {"relu", Activation::relu},
    {"gelu", Activation::gelu},
    {"gelu_new", Activation::gelu_tanh},
    {"gelu_fast", Activation::gelu_tanh},
    {"gelu_pytorch_tanh", Activation::gelu_tanh},
}};

void refuse_other_values(const JsonValue& json, std::span<const FixedSetting> settings) {
  for (const FixedSetting& fixed : settings) {
    const std::optional<JsonValue> setting = json.child(fixed.key);
    if (setting && setting->dump() != fixed.value) refuse(*setting, fixed.value);
  }
}

/// 0 if there is none.
std::int64_t read_window(const JsonValue& json, const WindowRule& rule) {
  constexpr std::string_view key = "sliding_window";
  if (is_turned_off(json, key) || (rule.has_switch && !json.get_or("use_sliding_window", false))) return 0;
  return json.contains(key) ? read_size(json, key, {}, kLongestContext) : rule.fallback;
}

void read_windows(const JsonValue& json, const WindowRule& rule, ModelConfig& config) {
  const std::int64_t window = read_window(json, rule);
  if (window == 0) return;
  const std::int64_t first = rule.full_layers ? json.get_or("max_window_layers", *rule.full_layers) : 0;
  const std::int64_t period = rule.period > 0 ? read_size(json, "sliding_window_pattern", rule.period) : 0;
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    LayerState& state = config.layer_states[layer];
    if (layer >= first && (period == 0 || (layer + 1) % period != 0)) state = LayerState::windowed(state.kv, window);
  }
}

void read_layer_types(const JsonValue& json, const JsonValue& list, ModelConfig& config) {
  const Family& family = *config.family;
  const std::int64_t window = family.windows ? read_window(json, *family.windows) : 0;
  const std::vector<JsonValue> types = list.elements();
  if (std::ssize(types) != config.layers) list.fail_expecting(fmt::format("a list of {} types", config.layers));
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    const auto type = types[layer].as<std::string>();
    if (type == "full_attention" || (!type.empty() && type == family.own_layer_type)) continue;
    if (type != "sliding_attention" || !family.windows) {
      refuse(types[layer], fmt::format("the usual layers of {}", family.name));
    }
    if (window == 0) fail<FormatError>("{} is sliding_attention, but no window is turned on", types[layer].where());
    config.layer_states[layer] = LayerState::windowed(config.layer_states[layer].kv, window);
  }
}

const Family& family_of(const JsonValue& json) {
  const auto classes = json.get_or<std::vector<std::string>>("architectures", {});
  for (const Family& family : all_families()) {
    if (!family.class_name.empty() && std::ranges::count(classes, family.class_name) > 0) return family;
  }
  return find_family(json.get<std::string>("model_type"), json.source());
}

}  // namespace

std::int64_t read_size(const JsonValue& json, std::string_view key, std::optional<std::int64_t> fallback,
                       std::int64_t limit) {
  return checked_size(json.contains(key) ? json.find<std::int64_t>(key) : fallback, json.source(), key, limit);
}

bool is_turned_off(const JsonValue& json, std::string_view key) {
  return std::ranges::any_of(json.members(),
                             [&](const auto& member) { return member.first == key && member.second.is_null(); });
}

Activation read_activation(const JsonValue& setting) {
  const auto name = setting.as<std::string>();
  for (const auto& [known, activation] : kActivations) {
    if (name == known) return activation;
  }
  refuse(setting, "silu, relu, gelu and gelu's tanh forms");
}

void refuse(const JsonValue& setting, std::string_view implemented) {
  fail<UnsupportedError>("{} is {:.100}, but treadle implements only {}", setting.where(), setting.dump(), implemented);
}

JsonValue text_settings(const JsonValue& json) { return json.child("text_config").value_or(json); }

ModelConfig read_config(const JsonValue& json) {
  const Family& family = family_of(json);
  const JsonValue text = text_settings(json);
  refuse_other_values(json, kSettingsOfEveryFamily);
  refuse_other_values(text, kSettingsOfEveryFamily);
  refuse_other_values(text, {{FixedSetting{"is_causal", family.structure == Structure::encoder ? "false" : "true"}}});
  refuse_other_values(text, family.fixed_settings);

  ModelConfig config{.family = &family};
  read_sizes(config, json.source(), &SizeKey::hugging_face,
             [&](std::string_view key) { return text.find<std::int64_t>(key); });
  config.norm_epsilon = text.get_or(family.norm_epsilon.hugging_face, family.norm_epsilon.fallback);
  const std::optional<JsonValue> activation = text.child(family.activation.hugging_face);
  config.activation = activation ? read_activation(*activation) : family.activation.fallback;
  config.qkv_bias = config.attention_output_bias = text.get_or("attention_bias", false);
  config.feed_forward_bias = text.get_or("mlp_bias", false);
  if (const std::optional<JsonValue> types = text.child("layer_types")) {
    read_layer_types(text, *types, config);
  } else if (family.windows) {
    read_windows(text, *family.windows, config);
  }
  if (family.read_json != nullptr) family.read_json(text, config);
  if (family.is_rotary()) read_rope(text, config);
  check_config(config, json.source());
  return config;
}

}  // namespace treadle

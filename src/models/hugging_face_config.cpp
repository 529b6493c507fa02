#include <algorithm>
#include <array>
#include <numbers>
#include <utility>

#include "base/fail.h"
#include "io/json.h"
#include "models/config_checks.h"

namespace treadle {
namespace {

constexpr std::array kSettingsOfEveryFamily{
    FixedSetting{"quantization_config"},
    FixedSetting{"is_causal", "true"},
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

[[noreturn]] void refuse(const JsonValue& setting, std::string_view implemented) {
  fail<UnsupportedError>("{} is {:.100}, but treadle implements only {}", setting.where(), setting.dump(), implemented);
}

void refuse_other_values(const JsonValue& json, std::span<const FixedSetting> settings) {
  for (const FixedSetting& fixed : settings) {
    const std::optional<JsonValue> setting = json.child(fixed.key);
    if (setting && setting->dump() != fixed.value) refuse(*setting, fixed.value);
  }
}

void refuse_other_layer_types(const JsonValue& json) {
  const std::optional<JsonValue> types = json.child("layer_types");
  if (!types) return;
  for (const JsonValue& type : types->elements()) {
    if (type.as<std::string>() != "full_attention") refuse(type, "full_attention");
  }
}

Activation read_activation(const JsonValue& setting) {
  const auto name = setting.as<std::string>();
  for (const auto& [known, activation] : kActivations) {
    if (name == known) return activation;
  }
  refuse(setting, "silu, relu, gelu and gelu's tanh forms");
}

/// Llama 3 leaves alone the pairs that turn many times within the original context, slows down those that turn few
/// times, and blends the two in between.
std::vector<float> llama3_divisors(const ModelConfig& config, const JsonValue& scaling) {
  const auto factor = scaling.get<double>("factor");
  const auto few_turns = scaling.get<double>("low_freq_factor");
  const auto many_turns = scaling.get<double>("high_freq_factor");
  const auto original_context = scaling.get_or("original_max_position_embeddings", static_cast<double>(config.context));
  if (!(many_turns >= few_turns)) scaling.at("high_freq_factor").fail_expecting("at least low_freq_factor");

  std::vector<float> divisors;
  for (const double frequency : rope_frequencies(config.rope.dims, config.rope.base)) {
    const double turns = original_context * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - few_turns) / (many_turns - few_turns), 0.0, 1.0);
    divisors.push_back(static_cast<float>(1 / (kept + (1 - kept) / factor)));
  }
  return divisors;
}

/// The spellings changed between versions of transformers. Where a file has two, the one that it prefers wins.
void read_rope(const JsonValue& json, ModelConfig& config) {
  std::optional<JsonValue> parameters = json.child("rope_scaling");
  if (!parameters || parameters->members().empty()) parameters = json.child("rope_parameters");
  const auto inside_or_outside = [&](std::string_view key) {
    return parameters && parameters->contains(key) ? parameters->child(key) : json.child(key);
  };

  RopeConfig& rope = config.rope;
  rope.dims = config.head_dim;
  if (const auto base = inside_or_outside("rope_theta")) rope.base = base->as<double>();
  if (const auto part = inside_or_outside("partial_rotary_factor"); part && part->as<double>() != 1) refuse(*part, "1");
  if (!parameters) return;
  for (const auto& [key, value] : parameters->members()) {
    if (value.is_object()) refuse(value, "one kind of RoPE for all layers");
  }

  const std::optional<JsonValue> type = parameters->child(parameters->contains("rope_type") ? "rope_type" : "type");
  if (!type && parameters->contains("factor"))
    parameters->fail_expecting("an object whose rope_type says how to scale");
  const std::string kind = type ? type->as<std::string>() : "default";
  if (kind == "linear") {
    rope.factor = parameters->get<double>("factor");
  } else if (kind == "llama3") {
    check_config(config, json.source());
    rope.divisors = llama3_divisors(config, *parameters);
  } else if (kind != "default") {
    refuse(*type, "default, linear and llama3");
  }
}

}  // namespace

ModelConfig read_config(const JsonValue& json) {
  const Family& family = find_family(json.get<std::string>("model_type"), json.source());
  refuse_other_values(json, kSettingsOfEveryFamily);
  refuse_other_values(json, family.fixed_settings);
  refuse_other_layer_types(json);

  ModelConfig config{.family = &family};
  read_sizes(config, json.source(), &SizeKey::hugging_face,
             [&](std::string_view key) { return json.find<std::int64_t>(key); });
  config.norm_epsilon = json.get_or(family.norm_epsilon.hugging_face, family.norm_epsilon.fallback);
  const std::optional<JsonValue> activation = json.child(family.activation.hugging_face);
  config.activation = activation ? read_activation(*activation) : family.activation.fallback;
  config.qkv_bias = config.attention_output_bias = json.get_or("attention_bias", false);
  config.feed_forward_bias = json.get_or("mlp_bias", false);
  if (family.positions != Positions::learned) read_rope(json, config);
  check_config(config, json.source());
  return config;
}

}  // namespace treadle

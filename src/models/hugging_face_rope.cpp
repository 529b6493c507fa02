// RoPE's settings in config.json.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "base/fail.h"
#include "io/json.h"
#include "models/family.h"
#include "models/rope_config.h"
#include "models/settings.h"

namespace treadle {
namespace {

/// The divisor with which GGUF stops a pair from turning.
constexpr float kStill = 1e30F;

/// One set of RoPE's parameters in config.json. Older versions of transformers kept some of them outside its object.
struct Parameters {
  const JsonValue& outside;
  std::optional<JsonValue> inside;

  std::optional<JsonValue> either(std::string_view key) const {
    return inside && inside->contains(key) ? inside->child(key) : outside.child(key);
  }

  /// Here, unlike elsewhere, transformers prefers the one outside.
  std::int64_t original_context(std::int64_t fallback) const {
    constexpr std::string_view key = "original_max_position_embeddings";
    return read_size(outside.contains(key) ? outside : *inside, key, fallback, kLongestContext);
  }
};

/// Llama 3 leaves alone the pairs that turn many times within the original context, slows down those that turn few
/// times, and blends the two in between.
void read_llama3(const JsonValue& scaling, double original_context, RopeConfig& rope) {
  const auto factor = scaling.get<double>("factor");
  const auto few_turns = scaling.get<double>("low_freq_factor");
  const auto many_turns = scaling.get<double>("high_freq_factor");
  if (!(many_turns >= few_turns)) scaling.at("high_freq_factor").fail_expecting("at least low_freq_factor");
  for (const double frequency : rope_frequencies(rope.dims, rope.base)) {
    const double turns = original_context * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - few_turns) / (many_turns - few_turns), 0.0, 1.0);
    rope.divisors.push_back(static_cast<float>(1 / (kept + (1 - kept) / factor)));
  }
}

void read_yarn(const JsonValue& scaling, std::int64_t original_context, double stretch, RopeConfig& rope) {
  rope.factor = scaling.get_or("factor", stretch);
  rope.yarn = {.original_context = original_context,
               .beta_fast = scaling.get_or("beta_fast", Yarn{}.beta_fast),
               .beta_slow = scaling.get_or("beta_slow", Yarn{}.beta_slow),
               .truncate = scaling.get_or("truncate", true)};
  const double above = scaling.get_or("mscale", 0.0);
  const double below = scaling.get_or("mscale_all_dim", 0.0);
  const double usual = above != 0 && below != 0
                           ? yarn_lengthening(rope.factor, above) / yarn_lengthening(rope.factor, below)
                           : yarn_lengthening(rope.factor);
  rope.magnitude = scaling.get_or("attention_factor", usual);
}

void read_longrope(const JsonValue& scaling, std::int64_t original_context, double stretch, RopeConfig& rope) {
  const auto divisors = [&](std::string_view key) {
    auto values = scaling.get<std::vector<float>>(key);
    if (std::ssize(values) != rope.dims / 2) scaling.at(key).fail_expecting(fmt::format("{} numbers", rope.dims / 2));
    return values;
  };
  rope.divisors = divisors("short_factor");
  rope.long_divisors = divisors("long_factor");
  rope.short_context = original_context;
  const double factor = std::max(scaling.get_or("factor", stretch), 1.0);
  rope.magnitude = scaling.get_or("attention_factor", std::sqrt(1 + std::log(factor) / std::log(original_context)));
}

std::string kind_of(const JsonValue& scaling) {
  for (const auto& [key, value] : scaling.members()) {
    if (value.is_object()) refuse(value, "one kind of RoPE for all layers");
  }
  const std::optional<JsonValue> type = scaling.child(scaling.contains("rope_type") ? "rope_type" : "type");
  if (!type && scaling.contains("factor")) scaling.fail_expecting("an object whose rope_type says how to scale");
  const std::string kind = type ? type->as<std::string>() : "default";
  // The first Phi-3 had two other names for it.
  if (kind == "su" || (kind == "yarn" && scaling.contains("long_factor"))) return "longrope";
  for (const char* known : {"default", "linear", "llama3", "yarn", "longrope", "proportional"}) {
    if (kind == known) return known;
  }
  refuse(*type, "default, linear, llama3, yarn, longrope and proportional");
}

RopeConfig read_parameters(const Parameters& given, const ModelConfig& config, std::int64_t head_dim, double base) {
  const std::string kind = given.inside ? kind_of(*given.inside) : "default";
  const bool is_proportional = kind == "proportional";
  double part = config.family->rope.part.value_or(1);
  if (const std::optional<JsonValue> setting = given.either("partial_rotary_factor")) {
    part = setting->as<double>();
    if (!(part > 0 && part <= 1)) setting->fail_expecting("above 0 and at most 1");
    if (part != 1 && !config.family->rope.part && !is_proportional) refuse(*setting, "1");
  }
  const auto turning = static_cast<std::int64_t>(static_cast<double>(head_dim) * part);
  RopeConfig rope{.dims = is_proportional ? head_dim : turning,
                  .base = given.inside ? given.inside->get_or("rope_theta", base) : base};
  rope.check(head_dim, given.outside.source());
  if (kind == "default") return rope;

  const JsonValue& scaling = *given.inside;
  const std::int64_t original_context =
      given.original_context(config.family->rope.original_context.value_or(config.context));
  const double stretch = static_cast<double>(config.context) / static_cast<double>(original_context);
  if (kind == "linear") rope.factor = scaling.get<double>("factor");
  if (kind == "llama3") read_llama3(scaling, static_cast<double>(original_context), rope);
  if (kind == "yarn") read_yarn(scaling, original_context, stretch, rope);
  if (kind == "longrope") read_longrope(scaling, original_context, stretch, rope);
  if (is_proportional) {
    rope.factor = scaling.get_or("factor", 1.0);
    rope.divisors.assign(turning / 2, 1);
    rope.divisors.resize(head_dim / 2, kStill);
  }
  return rope;
}

}  // namespace

/// The spellings changed between versions of transformers. Where a file has two, the one that it prefers wins.
void read_rope(const JsonValue& json, ModelConfig& config) {
  const auto& usual = config.family->rope;
  std::optional<JsonValue> scaling = json.child("rope_scaling");
  if (!scaling || scaling->members().empty()) scaling = json.child("rope_parameters");
  if (usual.window_base) {
    const std::optional<JsonValue> windowed = scaling ? scaling->child("sliding_attention") : std::nullopt;
    const bool is_by_layer = windowed || (scaling && scaling->contains("full_attention"));
    if (!is_by_layer && json.contains("rope_parameters")) {
      refuse(json.at("rope_parameters"), "one for each kind of layer, with no rope_scaling beside it");
    }
    if (is_by_layer) scaling = scaling->child("full_attention");
    config.window_rope = read_parameters({json, windowed}, config, config.head_dim_of(StateKind::windowed),
                                         json.get_or("rope_local_base_freq", *usual.window_base));
  }
  config.rope = read_parameters({json, scaling}, config, config.head_dim_of(StateKind::full),
                                json.get_or("rope_theta", usual.base));
}

}  // namespace treadle

#include "models/rope_config.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "base/fail.h"
#include "io/gguf.h"
#include "io/json.h"
#include "models/family.h"
#include "models/settings.h"

namespace treadle {
namespace {

constexpr const char* kDivisors = "rope_freqs.weight";
constexpr const char* kShortDivisors = "rope_factors_short.weight";
constexpr const char* kLongDivisors = "rope_factors_long.weight";

constexpr std::string_view kDims = "rope.dimension_count";
constexpr std::string_view kBase = "rope.freq_base";
constexpr std::string_view kWindowDims = "rope.dimension_count_swa";
constexpr std::string_view kWindowBase = "rope.freq_base_swa";
constexpr std::string_view kScaling = "rope.scaling.type";
constexpr std::string_view kFactor = "rope.scaling.factor";
constexpr std::string_view kOriginalContext = "rope.scaling.original_context_length";
constexpr std::string_view kMagnitude = "rope.scaling.attn_factor";
constexpr std::string_view kBetaFast = "rope.scaling.yarn_beta_fast";
constexpr std::string_view kBetaSlow = "rope.scaling.yarn_beta_slow";
constexpr std::string_view kTruncate = "rope.scaling.yarn_truncate";

/// The divisor with which GGUF stops a pair from turning.
constexpr float kStill = 1e30F;

bool is_positive(double value) { return std::isfinite(value) && value > 0; }

double yarn_lengthening(double factor, double strength = 1) {
  return factor > 1 ? 1 + 0.1 * strength * std::log(factor) : 1;
}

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

std::vector<float> read_divisors(const GgufFile& file, const char* name, std::int64_t pairs) {
  const TensorInfo& info = file.info(name);
  if (info.shape != Shape{pairs}) {
    fail<FormatError>("{}: tensor {} has the shape {}, but the configuration needs [{}]", file.source(), info.name,
                      to_string(info.shape), pairs);
  }
  return to_floats(file.tensor(name));
}

}  // namespace

void RopeConfig::choose_divisors(std::int64_t context) {
  if (!long_divisors.empty() && context > short_context) divisors = long_divisors;
  long_divisors.clear();
}

std::vector<double> RopeConfig::frequencies() const {
  return rope_frequencies(dims, base, {.factor = factor, .divisors = {divisors.begin(), divisors.end()}, .yarn = yarn});
}

void RopeConfig::check(std::int64_t head_dim, std::string_view source) const {
  if (dims < 2 || dims > head_dim || dims % 2 != 0) {
    fail<FormatError>("{}: RoPE cannot turn {} of a head's {} channels in pairs", source, dims, head_dim);
  }
  if (!is_positive(base) || !is_positive(factor) || !is_positive(magnitude) ||
      !std::ranges::all_of(divisors, is_positive) || !std::ranges::all_of(long_divisors, is_positive) ||
      (yarn && !(is_positive(yarn->beta_fast) && is_positive(yarn->beta_slow)))) {
    fail<FormatError>("{}: RoPE's base and scaling factors must be positive", source);
  }
}

std::vector<RopeTensor> rope_tensors(const RopeConfig& rope) {
  if (!rope.long_divisors.empty()) return {{kLongDivisors, rope.long_divisors}, {kShortDivisors, rope.divisors}};
  if (!rope.divisors.empty()) return {{kDivisors, rope.divisors}};
  return {};
}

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

void read_rope(GgufKeyReader& keys, ModelConfig& config) {
  RopeConfig& rope = config.rope;
  if (config.family->positions == Positions::rotary_interleaved_in_gguf) rope.pairing = RopePairing::interleaved;
  rope.dims = keys.size(kDims, config.head_dim_of(StateKind::full));
  rope.base = keys.get_or(kBase, rope.base);
  if (config.family->rope.window_base) {
    config.window_rope = {.dims = keys.size(kWindowDims, config.head_dim_of(StateKind::windowed)),
                          .base = keys.get_or(kWindowBase, *config.family->rope.window_base),
                          .pairing = rope.pairing};
  }

  const auto scaling = keys.get_or<std::string>(kScaling, "linear");
  if (scaling != "linear" && scaling != "none" && scaling != "yarn" && scaling != "longrope") keys.refuse(kScaling);
  // A factor of 0 stands for none.
  const double factor = keys.get_or(kFactor, keys.get_or("rope.scale_linear", 0.0));
  if (scaling != "none" && factor != 0) rope.factor = factor;
  rope.magnitude = keys.get_or(kMagnitude, 1.0);
  if (scaling == "yarn") {
    rope.yarn = {.original_context = keys.size(kOriginalContext, config.context, kLongestContext),
                 .beta_fast = keys.get_or(kBetaFast, Yarn{}.beta_fast),
                 .beta_slow = keys.get_or(kBetaSlow, Yarn{}.beta_slow),
                 .truncate = keys.get_or(kTruncate, true)};
    rope.magnitude *= keys.get_or("rope.scaling.yarn_attn_factor", yarn_lengthening(rope.factor));
  }

  const GgufFile& file = keys.file();
  if (scaling == "longrope" || file.find(kLongDivisors) != nullptr) {
    rope.divisors = read_divisors(file, kShortDivisors, rope.dims / 2);
    rope.long_divisors = read_divisors(file, kLongDivisors, rope.dims / 2);
    rope.short_context = keys.size(kOriginalContext, config.context, kLongestContext);
  } else if (file.find(kDivisors) != nullptr) {
    rope.divisors = read_divisors(file, kDivisors, rope.dims / 2);
  }
}

void write_rope(const ModelConfig& config, GgufKeyWriter& keys) {
  const RopeConfig& rope = config.rope;
  keys.set_size(kDims, rope.dims);
  keys.set_float(kBase, rope.base);
  if (const std::optional<RopeConfig>& windowed = config.window_rope) {
    if (windowed->factor != 1 || windowed->magnitude != 1 || !windowed->divisors.empty()) {
      fail<UnsupportedError>("GGUF cannot say that the RoPE of sliding_attention layers is scaled");
    }
    keys.set_size(kWindowDims, windowed->dims);
    keys.set_float(kWindowBase, windowed->base);
  }

  if (rope.factor != 1 || rope.yarn) {
    keys.set(kScaling, std::string(rope.yarn ? "yarn" : "linear"));
    keys.set_float(kFactor, rope.factor);
  }
  if (!rope.long_divisors.empty()) {
    keys.set(kScaling, std::string("longrope"));
    keys.set_size(kOriginalContext, rope.short_context);
  }
  const double magnitude = rope.magnitude / (rope.yarn ? yarn_lengthening(rope.factor) : 1);
  if (magnitude != 1) keys.set_float(kMagnitude, magnitude);
  if (!rope.yarn) return;

  keys.set_size(kOriginalContext, rope.yarn->original_context);
  if (rope.yarn->beta_fast != Yarn{}.beta_fast) keys.set_ours(kBetaFast, static_cast<float>(rope.yarn->beta_fast));
  if (rope.yarn->beta_slow != Yarn{}.beta_slow) keys.set_ours(kBetaSlow, static_cast<float>(rope.yarn->beta_slow));
  if (!rope.yarn->truncate) keys.set_ours(kTruncate, false);
}

}  // namespace treadle

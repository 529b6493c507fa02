// RoPE's keys and tensors in a GGUF file.

#include <string>

#include "base/fail.h"
#include "io/gguf.h"
#include "models/family.h"
#include "models/rope_config.h"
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

std::vector<float> read_divisors(const GgufFile& file, const char* name, std::int64_t pairs) {
  const TensorInfo& info = file.info(name);
  if (info.shape != Shape{pairs}) {
    fail<FormatError>("{}: tensor {} has the shape {}, but the configuration needs [{}]", file.source(), info.name,
                      to_string(info.shape), pairs);
  }
  return to_floats(file.tensor(name));
}

}  // namespace

std::vector<RopeTensor> rope_tensors(const RopeConfig& rope) {
  if (!rope.long_divisors.empty()) return {{kLongDivisors, rope.long_divisors}, {kShortDivisors, rope.divisors}};
  if (!rope.divisors.empty()) return {{kDivisors, rope.divisors}};
  return {};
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

#include "models/config.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "models/config_checks.h"

namespace treadle {
namespace {

/// Far above any published model, and low enough that no product of sizes overflows and no list of weights is long.
std::int64_t limit_of(std::int64_t ModelConfig::* size) {
  if (size == &ModelConfig::layers) return 1024;
  if (size == &ModelConfig::heads || size == &ModelConfig::kv_heads || size == &ModelConfig::head_dim) return 1 << 14;
  return size == &ModelConfig::context ? 1 << 30 : 1 << 24;
}

bool is_positive(double value) { return std::isfinite(value) && value > 0; }

}  // namespace

std::vector<double> RopeConfig::frequencies() const {
  std::vector<double> result = rope_frequencies(dims, base);
  for (std::size_t i = 0; i < result.size(); ++i) result[i] /= factor * (divisors.empty() ? 1.0 : divisors[i]);
  return result;
}

void read_sizes(ModelConfig& config, std::string_view source, std::string_view SizeKey::* spelling,
                const std::function<std::optional<std::int64_t>(std::string_view)>& find) {
  for (const SizeKey& size : config.family->sizes) {
    const std::string_view key = size.*spelling;
    std::optional<std::int64_t> value = key.empty() ? std::nullopt : find(key);
    if (!value && size.fallback == nullptr) fail<FormatError>("{} does not give {}", source, key);
    if (!value) value = size.fallback(config);
    if (*value < 1 || *value > limit_of(size.member)) {
      fail<FormatError>("{}: {} must be from 1 to {}, not {}", source, key.empty() ? "a derived size" : key,
                        limit_of(size.member), *value);
    }
    config.*size.member = *value;
  }
  config.layer_states.assign(config.layers, LayerState::full({config.kv_heads, config.head_dim}));
}

void check_config(const ModelConfig& config, std::string_view source) {
  if (config.heads % config.kv_heads != 0) {
    fail<FormatError>("{}: {} attention heads cannot share {} key-value heads evenly", source, config.heads,
                      config.kv_heads);
  }
  if (!std::isfinite(config.norm_epsilon) || config.norm_epsilon < 0) {
    fail<FormatError>("{}: the norms' epsilon is {}", source, config.norm_epsilon);
  }
  if (config.family->positions == Positions::learned) return;

  const RopeConfig& rope = config.rope;
  if (rope.dims < 2 || rope.dims > config.head_dim || rope.dims % 2 != 0) {
    fail<FormatError>("{}: RoPE cannot turn {} of a head's {} channels in pairs", source, rope.dims, config.head_dim);
  }
  if (!is_positive(rope.base) || !is_positive(rope.factor) ||
      !std::all_of(rope.divisors.begin(), rope.divisors.end(), is_positive)) {
    fail<FormatError>("{}: RoPE's base and scaling factors must be positive", source);
  }
}

}  // namespace treadle

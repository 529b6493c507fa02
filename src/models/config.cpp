#include "models/config.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "models/settings.h"

namespace treadle {
namespace {

/// Low enough that no list of weights is long.
std::int64_t limit_of(std::int64_t ModelConfig::* size) {
  if (size == &ModelConfig::layers || size == &ModelConfig::experts) return 1024;
  if (size == &ModelConfig::heads || size == &ModelConfig::kv_heads || size == &ModelConfig::head_dim) return 1 << 14;
  return size == &ModelConfig::context ? kLongestContext : kLargestSize;
}

void require_not_negative(double value, std::string_view what, std::string_view source) {
  if (!std::isfinite(value) || value < 0) fail<FormatError>("{}: {} is {}", source, what, value);
}

}  // namespace

const LayerState& ModelConfig::attended_state(std::int64_t layer) const {
  const LayerState& state = layer_states.at(layer);
  return state.kind == StateKind::shared ? layer_states.at(state.owner) : state;
}

std::int64_t ModelConfig::head_dim_of(StateKind kind) const {
  const auto found = std::ranges::find(layer_states, kind, &LayerState::kind);
  return found == layer_states.end() ? head_dim : found->kv.head_dim;
}

std::int64_t checked_size(std::optional<std::int64_t> value, std::string_view source, std::string_view key,
                          std::int64_t limit) {
  if (!value) fail<FormatError>("{} does not give {}", source, key);
  if (*value < 1 || *value > limit)
    fail<FormatError>("{}: {} must be from 1 to {}, not {}", source, key, limit, *value);
  return *value;
}

void read_sizes(ModelConfig& config, std::string_view source, std::string_view SizeKey::* spelling,
                const std::function<std::optional<std::int64_t>(std::string_view)>& find) {
  for (const SizeKey& size : config.family->sizes) {
    const std::string_view key = size.*spelling;
    std::optional<std::int64_t> value = key.empty() ? std::nullopt : find(key);
    if (!value && size.fallback != nullptr) value = size.fallback(config);
    config.*size.member = checked_size(value, source, key.empty() ? "a derived size" : key, limit_of(size.member));
  }
  const bool has_cache = config.kv_heads > 0 && config.family->structure != Structure::encoder;
  config.layer_states.assign(config.layers,
                             has_cache ? LayerState::full({config.kv_heads, config.head_dim}) : LayerState{});
}

void check_config(const ModelConfig& config, std::string_view source) {
  const auto require_shared_evenly = [&](std::int64_t kv_heads) {
    if (kv_heads == 0 || config.heads % kv_heads == 0) return;
    fail<FormatError>("{}: {} attention heads cannot share {} key-value heads evenly", source, config.heads, kv_heads);
  };
  require_shared_evenly(config.kv_heads);
  for (const LayerState& state : config.layer_states) require_shared_evenly(state.kv.kv_heads);
  require_not_negative(config.norm_epsilon, "the norms' epsilon", source);
  require_not_negative(config.attention_scale.value_or(0), "the scale of attention", source);
  require_not_negative(config.attention_soft_cap, "the soft cap of attention", source);
  require_not_negative(config.logit_soft_cap, "the soft cap of the logits", source);
  if (config.family->is_rotary()) config.rope.check(config.head_dim_of(StateKind::full), source);
  if (config.window_rope) config.window_rope->check(config.head_dim_of(StateKind::windowed), source);
}

}  // namespace treadle

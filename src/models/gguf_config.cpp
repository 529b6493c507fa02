#include <algorithm>
#include <string>

#include "base/fail.h"
#include "base/log.h"
#include "models/settings.h"

namespace treadle {
namespace {

constexpr std::string_view kValueLength = "attention.value_length";
constexpr std::string_view kWindow = "attention.sliding_window";
constexpr std::string_view kWindowPattern = "attention.sliding_window_pattern";

std::vector<bool> periodic_windows(std::int64_t layers, std::int64_t period) {
  std::vector<bool> windowed;
  for (std::int64_t layer = 0; layer < layers; ++layer) windowed.push_back(period == 0 || (layer + 1) % period != 0);
  return windowed;
}

void read_windows(GgufKeyReader& keys, const WindowRule& rule, ModelConfig& config) {
  const std::vector<bool> windowed = keys.is_list(kWindowPattern)
                                         ? *keys.find<std::vector<bool>>(kWindowPattern)
                                         : periodic_windows(config.layers, keys.get_or(kWindowPattern, rule.period));
  if (std::ssize(windowed) != config.layers) {
    fail<FormatError>("{}: {} must have an entry for each of {} layers", keys.file().source(), kWindowPattern,
                      config.layers);
  }
  if (keys.get_or(kWindow, rule.gguf_fallback) == 0) return;
  const std::int64_t window = keys.size(kWindow, rule.gguf_fallback, kLongestContext);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    LayerState& state = config.layer_states[layer];
    if (windowed[layer]) state = LayerState::windowed(state.kv, window);
  }
}

void write_windows(const ModelConfig& config, const WindowRule& rule, GgufKeyWriter& keys) {
  std::int64_t window = 0;
  std::vector<bool> windowed;
  for (std::int64_t layer = 0; layer < std::ssize(config.layer_states); ++layer) {
    windowed.push_back(config.attended_state(layer).window > 0);
    window = std::max(window, config.attended_state(layer).window);
  }
  if (window == 0 && rule.gguf_fallback == 0) return;
  if (rule.period == 0 && window < config.context) {
    keys.set_ours(kWindow, static_cast<std::uint32_t>(window));
  } else {
    keys.set_size(kWindow, window);
  }
  if (windowed != periodic_windows(config.layers, rule.period)) keys.set(kWindowPattern, windowed);
}

/// Keys that a family need not read, so long as they say what it assumes.
void allow_usual_keys(GgufKeyReader& keys, const ModelConfig& config) {
  for (const char* remark :
       {"pooling_type", "rope.scaling.finetuned", "rope.scaling.original_context_length", "tensor_data_layout"}) {
    keys.ignore(remark);
  }
  keys.allow_only("feed_forward_length", config.feed_forward_width);
  keys.allow_only("attention.head_count", config.heads);
  keys.allow_only("attention.head_count_kv", config.kv_heads);
  keys.allow_only("attention.key_length", config.head_dim);
  keys.allow_only(kValueLength, config.head_dim);
  keys.allow_only("attention.causal", config.family->structure != Structure::encoder);
  keys.allow_only(kWindow, 0);
  keys.allow_only("expert_count", 0);
  keys.allow_only("expert_used_count", 0);
}

}  // namespace

GgufKeyReader::GgufKeyReader(const GgufFile& file, std::string_view architecture)
    : file_(file), prefix_(fmt::format("{}.", architecture)) {}

bool GgufKeyReader::is_list(std::string_view key) const {
  return file_.metadata().contains(full(key)) && file_.metadata().value(full(key)).is_array;
}

std::int64_t GgufKeyReader::size(std::string_view key, std::optional<std::int64_t> fallback, std::int64_t limit) {
  const std::optional<std::int64_t> value = find<std::int64_t>(key);
  return checked_size(value ? value : fallback, file_.source(), full(key), limit);
}

void GgufKeyReader::refuse_unread() const {
  for (const std::string& key : file_.metadata().keys()) {
    if (key.starts_with(prefix_) && !read_.contains(key.substr(prefix_.size()))) refuse(key.substr(prefix_.size()));
  }
}

void GgufKeyReader::refuse(std::string_view key) const {
  fail<UnsupportedError>("{} sets {:.200} to {}, which treadle does not implement", file_.source(), full(key),
                         to_string(file_.metadata().value(full(key))));
}

void GgufKeyWriter::warn_of(std::string_view key) const {
  log(LogLevel::warning, "llama.cpp ignores {}{}, so its results will differ from this model's", prefix_, key);
}

ModelConfig read_config(const GgufFile& file) {
  const Family& family = find_family(file);
  GgufKeyReader keys(file, family.architecture());
  ModelConfig config{.family = &family, .activation = family.activation.fallback};

  read_sizes(config, file.source(), &SizeKey::gguf, [&](std::string_view key) {
    const std::optional<std::int64_t> size = keys.find<std::int64_t>(key);
    if (size || key != "vocab_size") return size;
    const Shape& table = file.info("token_embd.weight").shape;
    return std::optional(table.rank() == 2 ? table[0] : 0);
  });
  const std::optional<double> epsilon = keys.find<double>(family.norm_epsilon.gguf);
  if (!epsilon) fail<FormatError>("{} does not give {}", file.source(), family.norm_epsilon.gguf);
  config.norm_epsilon = *epsilon;
  config.qkv_bias = file.find("blk.0.attn_q.bias") != nullptr;
  config.attention_output_bias = file.find("blk.0.attn_output.bias") != nullptr;
  config.feed_forward_bias = file.find("blk.0.ffn_up.bias") != nullptr;
  if (family.windows) read_windows(keys, *family.windows, config);
  if (family.read_gguf != nullptr) family.read_gguf(keys, config);
  if (family.is_rotary()) read_rope(keys, config);

  allow_usual_keys(keys, config);
  keys.refuse_unread();
  check_config(config, file.source());
  return config;
}

void write_config(const ModelConfig& config, GgufMetadata& metadata) {
  const Family& family = *config.family;
  if (!family.activation.hugging_face.empty() && config.activation != family.activation.fallback) {
    fail<UnsupportedError>("GGUF cannot say that a {} model has an unusual {}", family.name,
                           family.activation.hugging_face);
  }
  metadata.set("general.architecture", family.architecture());
  GgufKeyWriter keys(metadata, family.architecture());
  for (const SizeKey& size : family.sizes) {
    if (!size.gguf.empty()) keys.set_size(size.gguf, config.*size.member);
    if (size.gguf == "attention.key_length") keys.set_size(kValueLength, config.*size.member);
  }
  keys.set_float(family.norm_epsilon.gguf, config.norm_epsilon);
  if (family.windows) write_windows(config, *family.windows, keys);
  if (family.is_rotary()) write_rope(config, keys);
  if (family.write_gguf != nullptr) family.write_gguf(config, keys);
}

}  // namespace treadle

#include <array>
#include <set>
#include <string>

#include "base/fail.h"
#include "io/gguf.h"
#include "models/config_checks.h"

namespace treadle {
namespace {

constexpr std::string_view kValueLength = "attention.value_length";
constexpr std::string_view kRopeDims = "rope.dimension_count";
constexpr std::string_view kRopeBase = "rope.freq_base";
constexpr std::string_view kRopeScaling = "rope.scaling.type";
constexpr std::string_view kRopeFactor = "rope.scaling.factor";

/// Keys that leave the logits as they are, whatever they say.
constexpr std::array<std::string_view, 4> kRemarks{"pooling_type", "rope.scaling.finetuned",
                                                   "rope.scaling.original_context_length", "tensor_data_layout"};

/// The keys that start with the architecture's name. Each is a setting, so one that nobody has read must be refused.
class Settings {
 public:
  Settings(const GgufMetadata& metadata, std::string_view architecture)
      : metadata_(metadata), prefix_(fmt::format("{}.", architecture)), read_(kRemarks.begin(), kRemarks.end()) {}

  template <class T>
  std::optional<T> find(std::string_view key) {
    read_.emplace(key);
    return metadata_.find<T>(prefix_ + std::string(key));
  }

  /// Refuses any other value.
  template <class T>
  void allow_only(std::string_view key, T implemented) {
    if (find<T>(key).value_or(implemented) != implemented) refuse(key);
  }

  void refuse_unread() const {
    for (const std::string& key : metadata_.keys()) {
      if (key.starts_with(prefix_) && !read_.contains(key.substr(prefix_.size()))) refuse(key.substr(prefix_.size()));
    }
  }

  [[noreturn]] void refuse(std::string_view key) const {
    const std::string name = prefix_ + std::string(key);
    fail<UnsupportedError>("{} sets {:.200} to {}, which treadle does not implement", metadata_.source(), name,
                           to_string(metadata_.value(name)));
  }

 private:
  const GgufMetadata& metadata_;
  std::string prefix_;
  std::set<std::string> read_;
};

void read_rope(const GgufFile& file, Settings& settings, ModelConfig& config) {
  RopeConfig& rope = config.rope;
  if (config.family->positions == Positions::rotary_interleaved_in_gguf) rope.pairing = RopePairing::interleaved;
  rope.dims = settings.find<std::int64_t>(kRopeDims).value_or(config.head_dim);
  rope.base = settings.find<double>(kRopeBase).value_or(rope.base);
  settings.allow_only("rope.scaling.attn_factor", 1.0);

  const std::string scaling = settings.find<std::string>(kRopeScaling).value_or("linear");
  if (scaling != "linear" && scaling != "none") settings.refuse(kRopeScaling);
  // A factor of 0 stands for none.
  const double factor =
      settings.find<double>(kRopeFactor).value_or(settings.find<double>("rope.scale_linear").value_or(0));
  if (scaling == "linear" && factor != 0) rope.factor = factor;

  if (const TensorInfo* divisors = file.find(kRopeDivisorsName)) {
    if (divisors->shape != Shape{rope.dims / 2}) {
      fail<FormatError>("{}: tensor {} has the shape {}, but the configuration needs [{}]", file.source(),
                        divisors->name, to_string(divisors->shape), rope.dims / 2);
    }
    rope.divisors = to_floats(file.tensor(kRopeDivisorsName));
  }
}

}  // namespace

ModelConfig read_config(const GgufFile& file) {
  const Family& family = find_family(file.metadata().get<std::string>("general.architecture"), file.source());
  Settings settings(file.metadata(), family.name);
  ModelConfig config{.family = &family, .activation = family.activation.fallback};

  read_sizes(config, file.source(), &SizeKey::gguf, [&](std::string_view key) {
    const std::optional<std::int64_t> size = settings.find<std::int64_t>(key);
    if (size || key != "vocab_size") return size;
    const Shape& table = file.info("token_embd.weight").shape;
    return std::optional(table.rank() == 2 ? table[0] : 0);
  });
  const std::optional<double> epsilon = settings.find<double>(family.norm_epsilon.gguf);
  if (!epsilon) fail<FormatError>("{} does not give {}", file.source(), family.norm_epsilon.gguf);
  config.norm_epsilon = *epsilon;
  config.qkv_bias = file.find("blk.0.attn_q.bias") != nullptr;
  config.attention_output_bias = file.find("blk.0.attn_output.bias") != nullptr;
  config.feed_forward_bias = file.find("blk.0.ffn_up.bias") != nullptr;
  if (family.positions != Positions::learned) read_rope(file, settings, config);

  settings.allow_only("attention.head_count_kv", config.kv_heads);
  settings.allow_only("attention.key_length", config.head_dim);
  settings.allow_only(kValueLength, config.head_dim);
  settings.allow_only("attention.causal", true);
  for (const char* key : {"attention.sliding_window", "expert_count", "expert_used_count"}) settings.allow_only(key, 0);
  settings.refuse_unread();
  check_config(config, file.source());
  return config;
}

void write_config(const ModelConfig& config, GgufMetadata& metadata) {
  const Family& family = *config.family;
  if (config.activation != family.activation.fallback) {
    fail<UnsupportedError>("GGUF cannot say that a {} model has an unusual {}", family.name,
                           family.activation.hugging_face);
  }
  const auto key = [&](std::string_view name) { return fmt::format("{}.{}", family.name, name); };
  const auto set_size = [&](std::string_view name, std::int64_t size) {
    metadata.set(key(name), static_cast<std::uint32_t>(size));
  };

  metadata.set("general.architecture", family.name);
  for (const SizeKey& size : family.sizes) {
    if (!size.gguf.empty()) set_size(size.gguf, config.*size.member);
  }
  metadata.set(key(family.norm_epsilon.gguf), static_cast<float>(config.norm_epsilon));
  if (family.positions == Positions::learned) return;

  set_size(kValueLength, config.head_dim);
  set_size(kRopeDims, config.rope.dims);
  metadata.set(key(kRopeBase), static_cast<float>(config.rope.base));
  if (config.rope.factor != 1) {
    metadata.set(key(kRopeScaling), "linear");
    metadata.set(key(kRopeFactor), static_cast<float>(config.rope.factor));
  }
}

}  // namespace treadle

#pragma once

// A family of models is described as data, which serves to read either kind of file and to turn one into the other.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "models/config.h"
#include "models/model.h"
#include "models/weight_list.h"

namespace treadle {

/// One size in ModelConfig, and its key in each kind of file.
struct SizeKey {
  std::int64_t ModelConfig::* member;
  /// Empty if config.json has no such key.
  std::string_view hugging_face;
  /// After the architecture and a dot. Empty if GGUF has no such key.
  std::string_view gguf;
  /// The value where the key is absent, from the sizes listed before it. Null if the key is required.
  std::int64_t (*fallback)(const ModelConfig&) = nullptr;
};

template <std::int64_t kSize>
std::int64_t constant_size(const ModelConfig&) {
  return kSize;
}

/// The width over the heads. Throws FormatError unless that is whole.
std::int64_t even_head_dim(const ModelConfig& config);

/// A key of config.json that would change the result, of which only one value is implemented. Null always passes.
struct FixedSetting {
  std::string_view key;
  /// As JSON text.
  std::string_view value = "null";
};

enum class Structure : std::uint8_t { decoder, encoder, encoder_decoder };

enum class Positions : std::uint8_t {
  /// There is neither a table nor RoPE.
  none,
  learned,
  rotary,
  /// Rotary, and GGUF reorders the rows of the queries and keys so that neighbouring channels turn together.
  rotary_interleaved_in_gguf,
};

/// Which layers see only the latest `sliding_window` tokens, where the file does not list the layers' types.
struct WindowRule {
  /// The window where config.json gives none, and where a GGUF file does not. 0 for no window.
  std::int64_t fallback = 0;
  std::int64_t gguf_fallback = 0;
  /// The last of every so many layers sees all. 0 if none does, and then llama.cpp has no windows in the family.
  std::int64_t period = 0;
  /// There are windows only if `use_sliding_window` is true.
  bool has_switch = false;
  /// If set, the first `max_window_layers` see all, and this is that key's default.
  std::optional<std::int64_t> full_layers;
};

struct Family {
  /// `model_type` in config.json.
  std::string_view name;
  /// The `model_type` of a folder that has other towers too, and this model's settings under `text_config`.
  std::string_view multimodal_name;
  /// If set, a folder whose `architectures` lists this class is of this family, whatever its `model_type`.
  std::string_view class_name;
  /// `general.architecture`, if that differs from `name`.
  std::string_view gguf_name;
  /// Where families share an architecture: whether a file is of this one. One without the test takes the rest.
  bool (*claims)(const GgufFile&) = nullptr;
  Structure structure = Structure::decoder;
  /// What Hugging Face checkpoints may put before the names of their tensors.
  std::string_view tensor_prefix;

  /// A size that is not listed stays 0.
  std::vector<SizeKey> sizes;
  struct {
    std::string_view hugging_face;
    std::string_view gguf;
    double fallback;
  } norm_epsilon;
  /// GGUF has no key for it, and always means the fallback. With no key in config.json either, it is left to the hooks.
  struct {
    std::string_view hugging_face;
    Activation fallback;
  } activation;
  Positions positions;
  /// The defaults of config.json.
  struct {
    double base = 10000;
    /// If set, windowed layers have a RoPE of their own.
    std::optional<double> window_base;
    /// If set, RoPE may turn just a part of each head.
    std::optional<double> part;
    /// If set, the default of `original_max_position_embeddings`, which is otherwise the context.
    std::optional<std::int64_t> original_context;
  } rope;
  /// If not set, windows are refused.
  std::optional<WindowRule> windows;
  /// An entry of `layer_types`, such as "linear_attention", that is left to the hooks.
  std::string_view own_layer_type;
  std::vector<FixedSetting> fixed_settings;

  /// Hooks for all other settings, with the tools of settings.h. Each may be null. The readers run after all that is
  /// described above but RoPE, which follows the layers' states as they leave them. The writer runs last.
  void (*read_json)(const JsonValue&, ModelConfig&) = nullptr;
  void (*read_gguf)(GgufKeyReader&, ModelConfig&) = nullptr;
  void (*write_gguf)(const ModelConfig&, GgufKeyWriter&) = nullptr;

  void (*list_weights)(const ModelConfig&, WeightList&);
  /// The ends of the names of tensors that old checkpoints hold, and that mean nothing.
  std::vector<std::string_view> ignored_tensors;
  /// The starts of the names, after any prefix, of the parts that are not run, such as "vision_tower.".
  std::vector<std::string_view> ignored_towers;

  /// The configuration lasts only as long as the call.
  std::unique_ptr<Model> (*make)(const ModelConfig&, const Weights&);

  std::string_view architecture() const { return gguf_name.empty() ? name : gguf_name; }
  bool is_rotary() const { return positions != Positions::none && positions != Positions::learned; }

  /// The entry of `sizes` for a member, to vary another family.
  SizeKey& size(std::int64_t ModelConfig::* member);
};

template <class Kind>
std::unique_ptr<Model> make_model(const ModelConfig& config, const Weights& weights) {
  return std::make_unique<Kind>(config, weights);
}

Family bert_family();
Family distilbert_family();
Family gemma2_family();
Family gemma3_family();
Family gemma4_family();
Family gemma4_unified_family();
Family gpt2_family();
Family llama_family();
Family mamba_family();
Family mistral_family();
Family mixtral_family();
Family phi3_family();
Family qwen2_family();
Family qwen3_5_family();
Family qwen3_5_moe_family();
Family qwen3_family();
Family qwen3_moe_family();
Family roberta_family();
Family t5_encoder_family();
Family t5_family();
Family xlm_roberta_family();

std::span<const Family> all_families();

/// By `model_type`, or for a GGUF file. Both throw UnsupportedError, listing the known ones. `source` names the file.
const Family& find_family(std::string_view name, std::string_view source);
const Family& find_family(const GgufFile& file);

}  // namespace treadle

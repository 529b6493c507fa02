#pragma once

// A family of models is described as data, which serves to read either kind of file and to turn one into the other.

#include <cstdint>
#include <memory>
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

/// A key of config.json that would change the result, of which only one value is implemented. Null always passes.
struct FixedSetting {
  std::string_view key;
  /// As JSON text.
  std::string_view value = "null";
};

enum class Positions : std::uint8_t {
  learned,
  rotary,
  /// Rotary, and GGUF reorders the rows of the queries and keys so that neighbouring channels turn together.
  rotary_interleaved_in_gguf,
};

struct Family {
  /// Both `model_type` in config.json and `general.architecture` in GGUF.
  std::string_view name;
  /// What Hugging Face checkpoints may put before the names of their tensors.
  std::string_view tensor_prefix;

  std::vector<SizeKey> sizes;
  struct {
    std::string_view hugging_face;
    std::string_view gguf;
    double fallback;
  } norm_epsilon;
  /// GGUF has no key for it, and always means the fallback.
  struct {
    std::string_view hugging_face;
    Activation fallback;
  } activation;
  Positions positions;
  std::vector<FixedSetting> fixed_settings;

  void (*list_weights)(const ModelConfig&, WeightList&);
  /// The ends of the names of tensors that old checkpoints hold, and that mean nothing.
  std::vector<std::string_view> ignored_tensors;

  std::unique_ptr<Model> (*make)(const ModelConfig&, const Weights&);
};

template <class Kind>
std::unique_ptr<Model> make_model(const ModelConfig& config, const Weights& weights) {
  return std::make_unique<Kind>(config, weights);
}

Family gpt2_family();
Family llama_family();
Family qwen3_family();

std::span<const Family> all_families();

/// Throws UnsupportedError, listing the known ones. `source` names the file.
const Family& find_family(std::string_view name, std::string_view source);

}  // namespace treadle

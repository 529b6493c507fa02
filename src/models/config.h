#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "nn/layer_state.h"
#include "treadle/ops.h"

namespace treadle {

struct Family;
class GgufFile;
class GgufMetadata;
class JsonValue;

struct RopeConfig {
  /// The channels of each head that turn. 0 in a family that has no rotary embedding.
  std::int64_t dims = 0;
  double base = 10000;
  /// Linear scaling divides every frequency by this.
  double factor = 1;
  /// Llama 3's scaling divides each frequency by a number of its own. GGUF keeps them in a tensor. May be empty.
  std::vector<float> divisors;
  /// Follows the order of the rows of the query and key weights, and so the kind of file.
  RopePairing pairing = RopePairing::half;

  /// Radians per position, for each pair.
  std::vector<double> frequencies() const;
};

/// A model's hyperparameters, whichever kind of file they came from.
struct ModelConfig {
  const Family* family = nullptr;

  std::int64_t vocabulary = 0;
  /// The longest sequence that the model was made for.
  std::int64_t context = 0;
  std::int64_t layers = 0;
  std::int64_t width = 0;
  std::int64_t feed_forward_width = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_dim = 0;

  /// One for each layer; in an encoder-decoder, for each of the decoder's. The engine goes by these, and not by
  /// `kv_heads` and `head_dim`.
  std::vector<LayerState> layer_states;
  /// In an encoder-decoder, and only there: the token from which the decoder starts.
  std::optional<std::int32_t> decoder_start_token;

  double norm_epsilon = 0;
  Activation activation = Activation::silu;
  RopeConfig rope;

  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool feed_forward_bias = false;
};

// Both readers throw FormatError for values that make no model, and UnsupportedError, by name, for an architecture or a
// setting that would change the result and is not implemented.

/// From a Hugging Face config.json.
ModelConfig read_config(const JsonValue& json);
ModelConfig read_config(const GgufFile& file);

/// Sets `general.architecture` and that architecture's keys. RopeConfig::divisors is left to the caller, who stores it
/// as the f32 tensor kRopeDivisorsName. Throws UnsupportedError for a setting that GGUF cannot express.
void write_config(const ModelConfig& config, GgufMetadata& metadata);

inline constexpr const char* kRopeDivisorsName = "rope_freqs.weight";

}  // namespace treadle

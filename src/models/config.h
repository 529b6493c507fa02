#pragma once

#include <any>
#include <cstdint>
#include <optional>
#include <vector>

#include "models/rope_config.h"
#include "nn/layer_state.h"
#include "treadle/ops.h"

namespace treadle {

struct Family;
class GgufFile;
class GgufMetadata;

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
  /// In each layer that has any. Otherwise 0.
  std::int64_t experts = 0;

  /// One for each layer; in an encoder-decoder, for each of the decoder's. The engine goes by these, and not by
  /// `kv_heads` and `head_dim`.
  std::vector<LayerState> layer_states;
  /// In an encoder-decoder, and only there: the token from which the decoder starts.
  std::optional<std::int32_t> decoder_start_token;

  double norm_epsilon = 0;
  Activation activation = Activation::silu;
  RopeConfig rope;
  /// For the windowed layers, if they have one of their own.
  std::optional<RopeConfig> window_rope;

  /// See Attention::is_gated.
  bool gated_attention = false;
  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool feed_forward_bias = false;

  double embedding_scale = 1;
  /// Multiplies the attention scores, in place of 1 / sqrt(head_dim).
  std::optional<double> attention_scale;
  /// Each turns x into cap * tanh(x / cap), unless it is 0.
  double attention_soft_cap = 0;
  double logit_soft_cap = 0;

  /// A struct of the family's own, which its hooks set.
  std::any own_settings;

  template <class Settings>
  const Settings& own() const {
    return std::any_cast<const Settings&>(own_settings);
  }

  /// The state of a layer, or that of its owner if it shares one.
  const LayerState& attended_state(std::int64_t layer) const;

  /// In the first layer of this kind, or `head_dim` if there is none.
  std::int64_t head_dim_of(StateKind kind) const;
};

// Both readers throw FormatError for values that make no model, and UnsupportedError, by name, for an architecture or a
// setting that would change the result and is not implemented.

/// From a Hugging Face config.json.
ModelConfig read_config(const JsonValue& json);
ModelConfig read_config(const GgufFile& file);

/// The part of a config.json that describes the language model: `text_config` if it has one, and otherwise all.
JsonValue text_settings(const JsonValue& json);

/// Sets `general.architecture` and that architecture's keys. rope_tensors() is left to the caller. Throws
/// UnsupportedError for a setting that GGUF cannot express.
void write_config(const ModelConfig& config, GgufMetadata& metadata);

}  // namespace treadle

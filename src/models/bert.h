#pragma once

// What BERT's kin share. They compute the same function under other names, and are all `bert` in GGUF.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/family.h"

namespace treadle {

struct BertSettings {
  /// The rows of the table of segments. 0 if there is no table.
  std::int64_t segments = 0;
  /// If set, the positions are counted from one more than this token's id, and the token itself takes none.
  std::optional<std::int32_t> padding_token;
  /// The outputs of the ranking head. Empty if there is none.
  std::vector<std::string> labels;
  /// Between the head's two layers.
  Activation head_activation = Activation::tanh;
};

/// Null unless the model is of one of these families.
inline const BertSettings* bert_settings(const ModelConfig& config) {
  return std::any_cast<BertSettings>(&config.own_settings);
}

/// Hugging Face's names for the modules.
struct BertNames {
  std::string_view layers = "encoder.layer";
  std::string_view query = "attention.self.query";
  std::string_view key = "attention.self.key";
  std::string_view value = "attention.self.value";
  std::string_view output = "attention.output.dense";
  std::string_view attention_norm = "attention.output.LayerNorm";
  std::string_view up = "intermediate.dense";
  std::string_view down = "output.dense";
  std::string_view feed_forward_norm = "output.LayerNorm";
  std::string_view head = "pooler.dense";
  std::string_view head_output = "classifier";
};

/// The labels of a model that was saved to classify sequences, and otherwise none.
std::vector<std::string> read_labels(const JsonValue& json);

void list_bert_weights(const ModelConfig& config, const BertNames& names, WeightList& list);

}  // namespace treadle

// Liu et al., "RoBERTa: A Robustly Optimized BERT Pretraining Approach", and Conneau et al., "Unsupervised
// Cross-lingual Representation Learning at Scale", whose XLM-R differs only in its tokenizer.

#include "base/fail.h"
#include "models/bert.h"
#include "models/settings.h"

namespace treadle {
namespace {

constexpr BertNames kNames{.head = "classifier.dense", .head_output = "classifier.out_proj"};

void read_json(const JsonValue& json, ModelConfig& config) {
  const int padding = json.get_or("pad_token_id", 1);
  if (padding < 0 || padding >= config.context - 1) {
    fail<FormatError>("{}: positions that start after a pad_token_id of {} do not fit max_position_embeddings of {}",
                      json.source(), padding, config.context);
  }
  config.context -= padding + 1;
  config.own_settings = BertSettings{
      .segments = read_size(json, "type_vocab_size", 2), .padding_token = padding, .labels = read_labels(json)};
}

}  // namespace

Family roberta_family() {
  Family family = bert_family();
  family.name = "roberta";
  family.gguf_name = "bert";
  family.tensor_prefix = "roberta.";
  family.read_json = read_json;
  family.list_weights = [](const ModelConfig& config, WeightList& list) { list_bert_weights(config, kNames, list); };
  family.ignored_towers = {"pooler.", "lm_head.", "classifier.", "qa_outputs."};
  return family;
}

Family xlm_roberta_family() {
  Family family = roberta_family();
  family.name = "xlm-roberta";
  return family;
}

}  // namespace treadle

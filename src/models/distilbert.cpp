// Sanh et al., "DistilBERT, a distilled version of BERT". It has no segments.

#include "models/bert.h"

namespace treadle {
namespace {

constexpr BertNames kNames{
    .layers = "transformer.layer",
    .query = "attention.q_lin",
    .key = "attention.k_lin",
    .value = "attention.v_lin",
    .output = "attention.out_lin",
    .attention_norm = "sa_layer_norm",
    .up = "ffn.lin1",
    .down = "ffn.lin2",
    .feed_forward_norm = "output_layer_norm",
    .head = "pre_classifier",
};

}  // namespace

Family distilbert_family() {
  using C = ModelConfig;
  Family family = bert_family();
  family.name = "distilbert";
  family.gguf_name = "bert";
  family.tensor_prefix = "distilbert.";
  family.size(&C::layers).hugging_face = "n_layers";
  family.size(&C::width).hugging_face = "dim";
  family.size(&C::feed_forward_width).hugging_face = "hidden_dim";
  family.size(&C::heads).hugging_face = "n_heads";
  family.norm_epsilon.hugging_face = "";
  family.activation.hugging_face = "activation";
  // Sinusoidal positions are stored as a table like any other.
  family.fixed_settings = {};
  family.read_json = [](const JsonValue& json, C& config) {
    config.own_settings = BertSettings{.labels = read_labels(json), .head_activation = Activation::relu};
  };
  family.list_weights = [](const C& config, WeightList& list) { list_bert_weights(config, kNames, list); };
  family.ignored_towers = {"vocab_", "pre_classifier.", "classifier.", "qa_outputs."};
  return family;
}

}  // namespace treadle

// Devlin et al., "BERT: Pre-training of Deep Bidirectional Transformers for Language Understanding".

#include "models/bert.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "models/settings.h"
#include "models/weights.h"
#include "nn/attention.h"

namespace treadle {
namespace {

constexpr std::string_view kLabels = "classifier.output_labels";
constexpr std::int64_t kMostLabels = 1 << 16;

struct BertBlock {
  Attention attention;
  LayerNorm attention_norm;
  FeedForward feed_forward;
  LayerNorm feed_forward_norm;
  /// See Weights::input_balance().
  Tensor attention_balance;
  Tensor feed_forward_balance;

  Tensor operator()(Tensor x, Batch& batch) const {
    const auto balanced = [&](const Tensor& balance) { return balance ? x * balance : x; };
    const Tensor residual = batch.kept_rows(attention.layer, x);
    x = attention_norm(residual + attention(balanced(attention_balance), batch));
    return feed_forward_norm(x + feed_forward(balanced(feed_forward_balance)));
  }
};

BertBlock load_block(const ModelConfig& config, const Weights& weights, std::int64_t layer) {
  const auto linear = [&](const char* module, const Tensor& balance = {}) {
    return weights.linear(layer_module(layer, module), balance);
  };
  const auto norm = [&](const char* module) { return weights.layer_norm(layer_module(layer, module)); };
  const Tensor first = weights.input_balance(layer_module(layer, "attn_v"));
  const Tensor second = weights.input_balance(layer_module(layer, "ffn_up"));
  return {
      Attention{layer, config.head_dim, linear("attn_q", first), linear("attn_k", first), linear("attn_v", first),
                linear("attn_output")},
      norm("attn_output_norm"),
      FeedForward{linear("ffn_up", second), linear("ffn_down"), config.activation},
      norm("layer_output_norm"),
      first,
      second,
  };
}

/// A ranking head comes after the pooling, and so belongs to the module list.
class Bert final : public Model {
 public:
  Bert(const ModelConfig& config, const Weights& weights)
      : token_embedding_(weights.embedding("token_embd")),
        position_embedding_(weights.embedding("position_embd")),
        norm_(weights.layer_norm("token_embd_norm")) {
    if (weights.has("token_types")) segment_embedding_ = weights.embedding("token_types");
    for (std::int64_t layer = 0; layer < config.layers; ++layer) blocks_.push_back(load_block(config, weights, layer));
  }

  Tensor hidden_states(Batch& batch) const override {
    Tensor x = token_embedding_(batch.tokens());
    if (segment_embedding_) x = x + (*segment_embedding_)(batch.segments());
    x = norm_(x + position_embedding_(batch.positions()));
    for (const BertBlock& block : blocks_) {
      batch.enter(block.attention.layer, x);
      x = block(x, batch);
    }
    return x;
  }

 private:
  EmbeddingTable token_embedding_;
  EmbeddingTable position_embedding_;
  std::optional<EmbeddingTable> segment_embedding_;
  LayerNorm norm_;
  std::vector<BertBlock> blocks_;
};

std::vector<std::string> numbered_labels(std::int64_t count) {
  std::vector<std::string> labels;
  for (std::int64_t label = 0; label < count; ++label) labels.push_back("LABEL_" + std::to_string(label));
  return labels;
}

void read_json(const JsonValue& json, ModelConfig& config) {
  config.own_settings = BertSettings{.segments = read_size(json, "type_vocab_size", 2), .labels = read_labels(json)};
}

void read_gguf(GgufKeyReader& keys, ModelConfig& config) {
  const auto rows_of = [&](const char* name, std::int64_t limit) -> std::int64_t {
    const TensorInfo* info = keys.file().find(name);
    if (info == nullptr) return 0;
    return checked_size(info->shape.rank() == 2 ? info->shape[0] : 1, keys.file().source(), name, limit);
  };
  BertSettings own{.segments = rows_of("token_types.weight", kLargestSize)};
  // llama.cpp's converter names the labels of other tasks too, and keeps only the second layer of BERT's head.
  const auto labels = keys.find<std::vector<std::string>>(kLabels);
  if (const std::int64_t count = rows_of("cls.output.weight", kMostLabels);
      count > 0 && keys.file().find("cls.weight")) {
    own.labels = labels ? *labels : numbered_labels(count);
  }
  // No key says so, but only DistilBERT has no segments.
  if (own.segments == 0) own.head_activation = Activation::relu;
  keys.allow_only<std::string>("classifier.activation", "tanh");
  config.own_settings = own;
}

void write_gguf(const ModelConfig& config, GgufKeyWriter& keys) {
  const auto& own = config.own<BertSettings>();
  keys.set("attention.causal", false);
  const auto segments = static_cast<std::uint32_t>(std::max<std::int64_t>(own.segments, 1));
  keys.metadata().set("tokenizer.ggml.token_type_count", segments);
  if (own.labels.empty()) return;
  keys.set(kLabels, own.labels);
  if (own.head_activation == Activation::relu) {
    log(LogLevel::warning,
        "llama.cpp puts tanh in the ranking head where this model has ReLU, so its scores will differ");
  }
}

void list_embeddings(const ModelConfig& config, WeightList& list) {
  const auto& own = config.own<BertSettings>();
  list.token_embedding("embeddings.word_embeddings", {config.vocabulary, config.width});
  WeightSpec& positions = list.positions("embeddings.position_embeddings", {config.context, config.width});
  if (own.padding_token) {
    const std::int64_t skipped = *own.padding_token + 1;
    positions.sources.front().shape = {skipped + config.context, config.width};
    positions.from_hugging_face = [skipped](const Tensor& rows) { return slice(rows, 0, skipped, rows.size(0)); };
  }
  if (own.segments > 0) {
    list.tensor("token_types.weight", "embeddings.token_type_embeddings.weight", WeightRole::exact_matrix,
                {own.segments, config.width})
        .module = ModuleKind::embedding;
  }
}

}  // namespace

std::vector<std::string> read_labels(const JsonValue& json) {
  const auto classifies = [](const std::string& name) { return name.ends_with("ForSequenceClassification"); };
  if (std::ranges::none_of(json.get_or<std::vector<std::string>>("architectures", {}), classifies)) return {};
  const std::optional<JsonValue> names = json.child("id2label");
  if (!names) return numbered_labels(read_size(json, "num_labels", 2, kMostLabels));
  std::vector<std::string> labels(checked_size(std::ssize(names->members()), json.source(), "id2label", kMostLabels));
  const auto members = names->members();
  const std::map<std::string, JsonValue> by_id(members.begin(), members.end());
  for (std::size_t label = 0; label < labels.size(); ++label) {
    const auto named = by_id.find(std::to_string(label));
    labels[label] = (named != by_id.end() ? named->second : names->at(std::to_string(label))).as<std::string>();
  }
  return labels;
}

void list_bert_weights(const ModelConfig& config, const BertNames& names, WeightList& list) {
  const std::int64_t width = config.width;
  const LinearForm biased{.bias = true};
  const auto norm = [&](const std::string& gguf, std::string_view module) {
    const std::string hugging_face(module);
    // The first checkpoints kept TensorFlow's names.
    if (!list.stores("", hugging_face + ".gamma")) return list.layer_norm(gguf, hugging_face, width);
    list.tensor(gguf + ".weight", hugging_face + ".gamma", WeightRole::vector, {width});
    list.tensor(gguf + ".bias", hugging_face + ".beta", WeightRole::vector, {width});
  };

  list.start_group(kBeforeLayers);
  list_embeddings(config, list);
  norm("token_embd_norm", "embeddings.LayerNorm");
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    list.start_layer(layer, names.layers);
    list.linear("attn_q", names.query, {width, width}, biased);
    list.linear("attn_k", names.key, {width, width}, biased);
    list.linear("attn_v", names.value, {width, width}, biased);
    list.linear("attn_output", names.output, {width, width}, biased);
    norm("attn_output_norm", names.attention_norm);
    list.linear("ffn_up", names.up, {config.feed_forward_width, width}, biased);
    list.linear("ffn_down", names.down, {width, config.feed_forward_width}, biased);
    norm("layer_output_norm", names.feed_forward_norm);
  }

  const std::int64_t labels = std::ssize(config.own<BertSettings>().labels);
  if (labels == 0) return;
  const auto exact_linear = [&](const std::string& gguf, std::string_view module, std::int64_t outputs) {
    list.tensor(gguf + ".weight", std::string(module) + ".weight", WeightRole::exact_matrix, {outputs, width});
    list.tensor(gguf + ".bias", std::string(module) + ".bias", WeightRole::vector, {outputs});
  };
  list.start_group(kAfterLayers);
  exact_linear("cls", names.head, width);
  exact_linear("cls.output", names.head_output, labels);
}

Family bert_family() {
  using C = ModelConfig;
  return {
      .name = "bert",
      .structure = Structure::encoder,
      .tensor_prefix = "bert.",
      .sizes =
          {
              {&C::vocabulary, "vocab_size", "vocab_size"},
              {&C::context, "max_position_embeddings", "context_length", constant_size<512>},
              {&C::layers, "num_hidden_layers", "block_count"},
              {&C::width, "hidden_size", "embedding_length"},
              {&C::feed_forward_width, "intermediate_size", "feed_forward_length"},
              {&C::heads, "num_attention_heads", "attention.head_count"},
              {&C::kv_heads, "", "", [](const C& c) { return c.heads; }},
              {&C::head_dim, "", "", even_head_dim},
          },
      .norm_epsilon = {"layer_norm_eps", "attention.layer_norm_epsilon", 1e-12},
      .activation = {"hidden_act", Activation::gelu},
      .positions = Positions::learned,
      .fixed_settings = {{"is_decoder", "false"}, {"position_embedding_type", R"("absolute")"}},
      .read_json = read_json,
      .read_gguf = read_gguf,
      .write_gguf = write_gguf,
      .list_weights = [](const C& config, WeightList& list) { list_bert_weights(config, {}, list); },
      .ignored_tensors = {"embeddings.position_ids", "embeddings.token_type_ids"},
      .ignored_towers = {"pooler.", "cls.predictions.", "cls.seq_relationship.", "cls.output.", "classifier.",
                         "qa_outputs."},
      .make = make_model<Bert>,
  };
}

}  // namespace treadle

// Jiang et al., "Mixtral of Experts": a Mistral whose every feed-forward is a mixture of experts.

#include "models/decoder.h"
#include "models/mixture.h"

namespace treadle {
namespace {

void read_json(const JsonValue& json, ModelConfig& config) {
  config.own_settings = Mixture{config.feed_forward_width, read_expert_counts(json, "num_experts_per_tok", config)};
}

void read_gguf(GgufKeyReader& keys, ModelConfig& config) {
  config.own_settings = Mixture{config.feed_forward_width, read_expert_counts(keys, config)};
}

void write_gguf(const ModelConfig& config, GgufKeyWriter& keys) {
  write_expert_counts(config, config.own<Mixture>(), keys);
}

void list_weights(const ModelConfig& config, WeightList& list) {
  list_decoder(config, list, [&](std::int64_t) {
    list_llama_attention(config, list);
    // The first is its name in the published checkpoints, and the second within transformers.
    const std::string block = list.stores("", "block_sparse_moe.gate.weight") ? "block_sparse_moe" : "mlp";
    list_router(config, list, block + ".gate");
    list_experts(config, config.own<Mixture>(), list, block + ".experts", {.gate = "w1", .up = "w3", .down = "w2"});
  });
}

std::unique_ptr<Model> make(const ModelConfig& config, const Weights& weights) {
  return make_decoder(config, weights, [&](std::int64_t layer) {
    return load_sparse_feed_forward(config, config.own<Mixture>(), weights, layer);
  });
}

}  // namespace

Family mixtral_family() {
  Family family = llama_family();
  family.name = "mixtral";
  family.gguf_name = "llama";
  family.claims = [](const GgufFile& file) { return has_router(file, 0); };
  family.size(&ModelConfig::context).fallback = constant_size<131072>;
  family.norm_epsilon.fallback = 1e-5;
  family.rope.base = 1e6;
  family.windows = WindowRule{};
  family.fixed_settings = {{"layer_types"}};
  family.read_json = read_json;
  family.read_gguf = read_gguf;
  family.write_gguf = write_gguf;
  family.list_weights = list_weights;
  family.make = make;
  return family;
}

}  // namespace treadle

// Yang et al., "Qwen3 Technical Report": a Qwen3 with a mixture of experts for the feed-forward of all or some layers.

#include <algorithm>
#include <vector>

#include "base/log.h"
#include "models/decoder.h"
#include "models/mixture.h"

namespace treadle {
namespace {

constexpr std::string_view kNormalizesKey = "expert_weights_norm";

struct Qwen3MoeSettings {
  Mixture mixture;
  /// For each layer, whether it has experts.
  std::vector<bool> sparse;
};

void read_json(const JsonValue& json, ModelConfig& config) {
  if (json.get_or("use_sliding_window", false) && json.contains("layer_types")) {
    refuse(json.at("layer_types"), "a window in every layer of qwen3_moe, or in none");
  }
  Qwen3MoeSettings own{{.inner_width = read_size(json, "moe_intermediate_size", 768),
                        .chosen = read_expert_counts(json, "num_experts_per_tok", config),
                        .normalizes = json.get_or("norm_topk_prob", false)}};
  const std::int64_t step = read_size(json, "decoder_sparse_step", 1);
  const auto dense = json.get_or<std::vector<std::int64_t>>("mlp_only_layers", {});
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    own.sparse.push_back((layer + 1) % step == 0 && std::ranges::count(dense, layer) == 0);
  }
  config.own_settings = own;
}

void read_gguf(GgufKeyReader& keys, ModelConfig& config) {
  Qwen3MoeSettings own{{.chosen = read_expert_counts(keys, config), .normalizes = keys.get_or(kNormalizesKey, true)}};
  own.mixture.inner_width = keys.size(kExpertWidthKey, config.feed_forward_width / own.mixture.chosen);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) own.sparse.push_back(has_router(keys.file(), layer));
  // Some published files give a width for a shared expert, and have none.
  keys.ignore("expert_shared_feed_forward_length");
  config.own_settings = own;
}

void write_gguf(const ModelConfig& config, GgufKeyWriter& keys) {
  const auto& [mixture, sparse] = config.own<Qwen3MoeSettings>();
  write_expert_counts(config, mixture, keys);
  keys.set_size(kExpertWidthKey, mixture.inner_width);
  if (!mixture.normalizes) keys.set_ours(kNormalizesKey, false);
  if (std::ranges::count(sparse, false) > 0) {
    log(LogLevel::warning, "llama.cpp cannot open a qwen3moe model that has layers without experts");
  }
}

void list_weights(const ModelConfig& config, WeightList& list) {
  const auto& own = config.own<Qwen3MoeSettings>();
  list_decoder(config, list, [&](std::int64_t layer) {
    list_llama_attention(config, list);
    list_head_norms(list, config.head_dim);
    if (own.sparse[layer]) {
      list_router(config, list, "mlp.gate");
      list_experts(config, own.mixture, list, "mlp.experts");
    } else {
      list_feed_forward(config, list, config.feed_forward_width);
    }
  });
}

std::unique_ptr<Model> make(const ModelConfig& config, const Weights& weights) {
  const auto& own = config.own<Qwen3MoeSettings>();
  return make_decoder(config, weights, [&](std::int64_t layer) -> AnyFeedForward {
    if (own.sparse[layer]) return load_sparse_feed_forward(config, own.mixture, weights, layer);
    return load_feed_forward(config, weights, layer);
  });
}

}  // namespace

Family qwen3_moe_family() {
  Family family = qwen3_family();
  family.name = "qwen3_moe";
  family.gguf_name = "qwen3moe";
  family.size(&ModelConfig::head_dim) = llama_family().size(&ModelConfig::head_dim);
  family.windows = {.fallback = 4096, .has_switch = true};
  family.read_json = read_json;
  family.read_gguf = read_gguf;
  family.write_gguf = write_gguf;
  family.list_weights = list_weights;
  family.make = make;
  return family;
}

}  // namespace treadle

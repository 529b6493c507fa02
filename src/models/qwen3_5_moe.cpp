// Qwen3.5 with a mixture of experts in every layer, beside one that all tokens share. ModelConfig::feed_forward_width
// is that one's.

#include "models/qwen3_5.h"

namespace treadle {
namespace {

constexpr const char* kSharedGate = "ffn_gate_inp_shexp.weight";

struct MixtureWithSharedExpert {
  SparseFeedForward routed;
  GatedFeedForward shared;
  /// Gives one number.
  Projection shared_gate;

  Tensor operator()(const Tensor& x) const {
    const Tensor share = activate(shared_gate(x), Activation::sigmoid);
    const Tensor common = share * shared(x);
    return routed(x) + common;
  }
};

void list_weights(const ModelConfig& config, WeightList& list) {
  const auto& own = config.own<Qwen35Settings>();
  const std::int64_t width = config.width;
  const std::int64_t inner = config.feed_forward_width;
  list_qwen3_5(config, list, [&] {
    list_router(config, list, "mlp.gate");
    if (list.stores("ffn_gate_up_exps.weight", "")) {
      list_fused_experts(config, own.mixture, list, "mlp.experts");
    } else {
      list_experts(config, own.mixture, list, "mlp.experts");
    }
    list.linear("ffn_gate_shexp", "mlp.shared_expert.gate_proj", {inner, width});
    list.linear("ffn_up_shexp", "mlp.shared_expert.up_proj", {inner, width});
    list.linear("ffn_down_shexp", "mlp.shared_expert.down_proj", {width, inner});
    list.tensor(kSharedGate, "mlp.shared_expert_gate.weight", WeightRole::vector,
                own.has_flat_gate ? Shape{width} : Shape{1, width})
        .module = ModuleKind::linear;
  });
}

std::unique_ptr<Model> make(const ModelConfig& config, const Weights& weights) {
  return make_qwen3_5(config, weights, [&](std::int64_t layer) {
    const auto linear = [&](const char* module) { return weights.linear(layer_module(layer, module)); };
    return MixtureWithSharedExpert{
        load_sparse_feed_forward(config, config.own<Qwen35Settings>().mixture, weights, layer),
        GatedFeedForward{linear("ffn_gate_shexp"), linear("ffn_up_shexp"), linear("ffn_down_shexp"), config.activation},
        linear("ffn_gate_inp_shexp")};
  });
}

Qwen35Settings& own_settings(ModelConfig& config) { return std::any_cast<Qwen35Settings&>(config.own_settings); }

void read_json(const JsonValue& json, ModelConfig& config) {
  qwen3_5_family().read_json(json, config);
  own_settings(config).mixture = {read_size(json, "moe_intermediate_size", 512),
                                  read_expert_counts(json, "num_experts_per_tok", config)};
}

void read_gguf(GgufKeyReader& keys, ModelConfig& config) {
  qwen3_5_family().read_gguf(keys, config);
  own_settings(config).mixture = {keys.size(kExpertWidthKey), read_expert_counts(keys, config)};
  own_settings(config).has_flat_gate = keys.file().info(layer_module(0, kSharedGate)).shape.rank() == 1;
  keys.ignore("feed_forward_length");
}

void write_gguf(const ModelConfig& config, GgufKeyWriter& keys) {
  qwen3_5_family().write_gguf(config, keys);
  const Mixture& mixture = config.own<Qwen35Settings>().mixture;
  write_expert_counts(config, mixture, keys);
  keys.set_size(kExpertWidthKey, mixture.inner_width);
}

}  // namespace

Family qwen3_5_moe_family() {
  using C = ModelConfig;
  Family family = qwen3_5_family();
  family.name = "qwen3_5_moe_text";
  family.multimodal_name = "qwen3_5_moe";
  family.gguf_name = "qwen35moe";
  family.size(&C::feed_forward_width) = {&C::feed_forward_width, "shared_expert_intermediate_size",
                                         "expert_shared_feed_forward_length", constant_size<512>};
  family.size(&C::kv_heads).fallback = constant_size<2>;
  family.read_json = read_json;
  family.read_gguf = read_gguf;
  family.write_gguf = write_gguf;
  family.list_weights = list_weights;
  family.make = make;
  return family;
}

}  // namespace treadle

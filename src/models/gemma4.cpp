// Gemma 4's text model. Its layers are Gemma 3's, with norms on the values too, and with any of these: keys and values
// that an earlier layer made, experts beside the dense feed-forward, and an embedding of the token for each layer.

#include "models/gemma4.h"

#include <cmath>
#include <numbers>
#include <optional>

#include "compile/placement.h"
#include "models/decoder.h"

namespace treadle {
namespace {

struct Gemma4Attention {
  std::int64_t layer = 0;
  std::int64_t head_dim = 0;
  Projection query;
  RmsNorm query_norm;
  /// None of the three in a layer that shares another's keys and values, and no `value` if the keys serve as values.
  Projection key;
  RmsNorm key_norm;
  Projection value;
  Projection output;

  Tensor operator()(const Tensor& x, Batch& batch, const Rotation& rotate) const {
    const auto split_heads = [&](const Tensor& y) { return reshape(y, {y.size(0), y.size(1) / head_dim, head_dim}); };
    Tensor queries = split_heads(query(x));
    Tensor keys = key.weight ? split_heads(key(x)) : Tensor();
    Tensor values = value.weight ? split_heads(value(x)) : keys;
    queries = rotate(query_norm(queries));
    if (keys) {
      values = rms_norm(values, key_norm.epsilon);
      keys = rotate(key_norm(keys));
    }
    return output(batch.attend(layer, queries, keys, values, {.scale = 1}));
  }
};

struct Gemma4Experts {
  RmsNorm router_norm;
  RmsNorm before;
  SparseFeedForward sparse;
  /// [experts, 1]: multiplies each one's share.
  Tensor scales;
  RmsNorm after;
  RmsNorm after_dense;

  /// Joins the experts' answer to `x` with that of the dense feed-forward.
  Tensor operator()(const Tensor& x, const Tensor& dense) const {
    Routes routes = sparse.router(router_norm(x));
    routes.shares = routes.shares * squeeze(take_rows(scales, routes.experts), -1);
    const Tensor mixed = after(sparse.experts(before(x), routes));
    return after_dense(dense) + mixed;
  }
};

/// Lets the residual stream choose what it takes from the layer's own embedding.
struct LayerInputGate {
  Projection gate;
  Projection projection;
  RmsNorm norm;
  Activation activation = Activation::gelu_tanh;

  Tensor operator()(const Tensor& x, const Tensor& input) const {
    return norm(projection(gated(gate(x), input, activation)));
  }
};

struct Gemma4Block {
  RmsNorm attention_norm;
  Gemma4Attention attention;
  RmsNorm after_attention;
  RmsNorm feed_forward_norm;
  GatedFeedForward feed_forward;
  RmsNorm after_feed_forward;
  std::optional<Gemma4Experts> experts;
  std::optional<LayerInputGate> input_gate;
  /// [1], or no tensor.
  Tensor scale;

  /// `layer_input` has only the rows that this layer keeps.
  Tensor operator()(Tensor x, const Tensor& layer_input, Batch& batch, const Rotation& rotation) const {
    const Tensor residual = batch.kept_rows(attention.layer, x);
    x = residual + after_attention(attention(attention_norm(x), batch, rotation));
    const Tensor dense = feed_forward(feed_forward_norm(x));
    x = x + after_feed_forward(experts ? (*experts)(x, dense) : dense);
    if (input_gate) x = x + (*input_gate)(x, layer_input);
    return scale ? x * scale : x;
  }
};

/// Each layer's own embedding of a token: rows of a second table, plus a projection of the first embedding.
struct LayerInputs {
  EmbeddingTable table;
  Projection projection;
  RmsNorm norm;

  /// [tokens, layers, width]
  Tensor operator()(const Tensor& tokens, const Tensor& embedded) const {
    const std::int64_t width = norm.gain.size(0);
    const Shape shape{tokens.size(0), table.table.size(1) / width, width};
    const Tensor projected = norm(reshape(projection(embedded) / std::sqrt(embedded.size(1)), shape));
    return (projected + reshape(table(tokens), shape) * std::sqrt(width)) / std::numbers::sqrt2;
  }
};

Gemma4Block load_block(const ModelConfig& config, const Weights& weights, std::int64_t layer) {
  const auto& own = config.own<Gemma4Settings>();
  const auto name = [&](const char* module) { return layer_module(layer, module); };
  const auto linear = [&](const char* module) { return weights.linear(name(module)); };
  const auto norm = [&](const char* module) { return weights.rms_norm(name(module)); };

  Gemma4Block block{.attention_norm = norm("attn_norm"),
                    .attention = Gemma4Attention{.layer = layer,
                                                 .head_dim = config.attended_state(layer).kv.head_dim,
                                                 .query = linear("attn_q"),
                                                 .query_norm = norm("attn_q_norm"),
                                                 .output = linear("attn_output")},
                    .after_attention = norm("post_attention_norm"),
                    .feed_forward_norm = norm("ffn_norm"),
                    .feed_forward = load_feed_forward(config, weights, layer),
                    .after_feed_forward = norm("post_ffw_norm")};
  if (config.layer_states[layer].kind != StateKind::shared) {
    block.attention.key = linear("attn_k");
    block.attention.key_norm = norm("attn_k_norm");
    if (weights.has(name("attn_v"))) block.attention.value = linear("attn_v");
  }
  if (config.experts > 0) {
    block.experts = {
        .router_norm = RmsNorm{as_constant(weights.tensor(name("ffn_gate_inp.scale")) / std::sqrt(config.width)),
                               static_cast<float>(config.norm_epsilon)},
        .before = norm("pre_ffw_norm_2"),
        .sparse = load_sparse_feed_forward(config, own.mixture, weights, layer),
        .scales = unsqueeze(weights.tensor(name("ffn_down_exps.scale")), 1),
        .after = norm("post_ffw_norm_2"),
        .after_dense = norm("post_ffw_norm_1")};
  }
  if (own.layer_input_width > 0) {
    block.input_gate = {linear("inp_gate"), linear("proj"), norm("post_norm"), config.activation};
  }
  if (weights.has(name("layer_output_scale"))) block.scale = weights.tensor(name("layer_output_scale.weight"));
  return block;
}

class Gemma4 final : public Decoder {
 public:
  Gemma4(const ModelConfig& config, const Weights& weights) : Decoder(config, weights) {
    if (config.own<Gemma4Settings>().layer_input_width > 0) {
      layer_inputs_ = {weights.embedding("per_layer_token_embd"), weights.linear("per_layer_model_proj"),
                       weights.rms_norm("per_layer_proj_norm")};
    }
    for (std::int64_t layer = 0; layer < config.layers; ++layer) blocks_.push_back(load_block(config, weights, layer));
  }

  Tensor hidden_states(Batch& batch) const override {
    Rotations rotations(config(), batch);
    Tensor x = embed(batch);
    Tensor inputs = layer_inputs_ ? (*layer_inputs_)(batch.tokens(), x) : Tensor();
    for (std::int64_t layer = 0; layer < std::ssize(blocks_); ++layer) {
      batch.enter(layer, x, inputs);
      if (inputs) inputs = batch.kept_rows(layer, inputs);
      x = blocks_[layer](x, inputs ? select(inputs, 1, layer) : Tensor(), batch, rotations.enter(layer));
      rotations.leave(layer);
    }
    return final_norm(x);
  }

 private:
  std::optional<LayerInputs> layer_inputs_;
  std::vector<Gemma4Block> blocks_;
};

void list_layer_attention(const ModelConfig& config, WeightList& list, std::int64_t layer) {
  const LayerState& state = config.attended_state(layer);
  const auto [kv_heads, head_dim] = state.kv;
  const LinearForm form{.bias = config.qkv_bias};
  // The published checkpoints keep the unused weights of the layers that share keys and values.
  const auto has = [&](const std::string& gguf, const std::string& hugging_face) {
    return config.layer_states[layer].kind != StateKind::shared ||
           list.stores(gguf + ".weight", hugging_face + ".weight");
  };
  const auto list_projection = [&](const char* gguf, const char* hugging_face, std::int64_t rows) {
    if (has(gguf, hugging_face)) list.linear(gguf, hugging_face, {rows, config.width}, form);
  };

  list.linear("attn_q", "self_attn.q_proj", {config.heads * head_dim, config.width}, form);
  list.rms_norm("attn_q_norm", "self_attn.q_norm", head_dim);
  list_projection("attn_k", "self_attn.k_proj", kv_heads * head_dim);
  if (has("attn_k_norm", "self_attn.k_norm")) list.rms_norm("attn_k_norm", "self_attn.k_norm", head_dim);
  if (state.kind == StateKind::windowed || !config.own<Gemma4Settings>().keys_are_values) {
    list_projection("attn_v", "self_attn.v_proj", kv_heads * head_dim);
  }
  list.linear("attn_output", "self_attn.o_proj", {config.width, config.heads * head_dim}, form);
}

void list_layer_experts(const ModelConfig& config, const Mixture& mixture, WeightList& list) {
  list_router(config, list, "router.proj");
  list.tensor("ffn_gate_inp.scale", "router.scale", WeightRole::vector, {config.width});
  list.tensor("ffn_down_exps.scale", "router.per_expert_scale", WeightRole::vector, {config.experts});
  list.rms_norm("pre_ffw_norm_2", "pre_feedforward_layernorm_2", config.width);
  list.rms_norm("post_ffw_norm_1", "post_feedforward_layernorm_1", config.width);
  list.rms_norm("post_ffw_norm_2", "post_feedforward_layernorm_2", config.width);
  if (list.stores("ffn_gate_exps.weight", "")) {
    list_experts(config, mixture, list, "experts");
  } else {
    list_fused_experts(config, mixture, list, "experts");
  }
}

}  // namespace

void list_gemma4_weights(const ModelConfig& config, WeightList& list) {
  const auto& own = config.own<Gemma4Settings>();
  const std::int64_t input_width = own.layer_input_width;
  list_decoder(config, list, [&](std::int64_t layer) {
    list_layer_attention(config, list, layer);
    list.rms_norm("post_attention_norm", "post_attention_layernorm", config.width);
    list.rms_norm("ffn_norm", "pre_feedforward_layernorm", config.width);
    list_feed_forward(config, list, own.feed_forward_widths[layer]);
    list.rms_norm("post_ffw_norm", "post_feedforward_layernorm", config.width);
    if (config.experts > 0) list_layer_experts(config, own.mixture, list);
    if (input_width > 0) {
      list.linear("inp_gate", "per_layer_input_gate", {input_width, config.width});
      list.linear("proj", "per_layer_projection", {config.width, input_width});
      list.rms_norm("post_norm", "post_per_layer_input_norm", config.width);
    }
    if (list.stores("layer_output_scale.weight", "layer_scalar")) {
      list.tensor("layer_output_scale.weight", "layer_scalar", WeightRole::vector, {1});
    }
  });
  if (input_width == 0) return;

  const std::int64_t all_inputs = config.layers * input_width;
  list.start_group(kBeforeLayers);
  list.tensor("per_layer_token_embd.weight", "embed_tokens_per_layer.weight", WeightRole::matrix,
              {config.vocabulary, all_inputs})
      .module = ModuleKind::embedding;
  list.tensor("per_layer_model_proj.weight", "per_layer_model_projection.weight", WeightRole::exact_matrix,
              {all_inputs, config.width});
  list.rms_norm("per_layer_proj_norm", "per_layer_projection_norm", input_width);
}

std::unique_ptr<Model> make_gemma4(const ModelConfig& config, const Weights& weights) {
  return std::make_unique<Gemma4>(config, weights);
}

}  // namespace treadle

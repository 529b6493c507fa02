// Raffel et al., "Exploring the Limits of Transfer Learning with a Unified Text-to-Text Transformer", with the gated
// feed-forward and the untied head of T5 1.1 and Flan-T5.

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "compile/placement.h"
#include "models/t5_config.h"
#include "models/weights.h"

namespace treadle {
namespace {

/// A norm and the attention after it. Its scores are not scaled.
struct T5Attention {
  std::int64_t layer;
  RmsNorm norm;
  Projection query;
  Projection key;
  Projection value;
  Projection output;
  std::int64_t head_dim;

  Tensor to_itself(const Tensor& x, Batch& batch, const AttendOptions& positions) const {
    const Tensor normed = norm(x);
    const Tensor queries = split_heads(query(normed));
    const auto [keys, values] = project(normed);
    return output(batch.attend(layer, queries, keys, values, positions));
  }

  Tensor to_source(const Tensor& x, Batch& batch) const {
    return output(batch.attend_to_source(layer, split_heads(query(norm(x))), 1));
  }

  KeysAndValues project(const Tensor& x) const { return {split_heads(key(x)), split_heads(value(x))}; }

  Tensor split_heads(const Tensor& flat) const {
    return reshape(flat, {flat.size(0), flat.size(1) / head_dim, head_dim});
  }
};

struct T5Block {
  T5Attention attention;
  /// In the decoder.
  std::optional<T5Attention> cross_attention;
  RmsNorm feed_forward_norm;
  std::function<Tensor(const Tensor&)> feed_forward;

  Tensor operator()(Tensor x, Batch& batch, const AttendOptions& positions) const {
    const Tensor residual = batch.kept_rows(attention.layer, x);
    x = residual + attention.to_itself(x, batch, positions);
    if (cross_attention) x = x + cross_attention->to_source(x, batch);
    return x + feed_forward(feed_forward_norm(x));
  }
};

/// The encoder or the decoder. All of its blocks add the same terms for relative positions.
struct T5Stack {
  std::vector<T5Block> blocks;
  AttendOptions relative_terms;
  RmsNorm norm;

  Tensor operator()(Tensor x, Batch& batch) const {
    AttendOptions positions = relative_terms;
    for (const T5Block& block : blocks) {
      batch.enter(block.attention.layer, x, positions.distance_bias, positions.relative.table);
      x = block(x, batch, positions);
    }
    return norm(x);
  }
};

enum class Side : std::uint8_t { encoder, decoder };

std::int64_t depth(const ModelConfig& config, Side side) {
  return side == Side::encoder ? config.own<T5Settings>().encoder_layers : config.layers;
}

/// An encoder's block lies with the decoder's of the same number, or else with the last.
std::int64_t layer_of(const ModelConfig& config, std::int64_t block) { return std::min(block, config.layers - 1); }

std::string gguf_prefix(Side side) { return side == Side::encoder ? "enc." : "dec."; }

T5Block load_block(const ModelConfig& config, const Weights& weights, Side side, std::int64_t index) {
  const std::string prefix = gguf_prefix(side) + layer_module(index, "");
  const auto linear = [&](const std::string& module) { return weights.linear(prefix + module); };
  const auto attention = [&](const std::string& name) {
    return T5Attention{layer_of(config, index), weights.rms_norm(prefix + name + "_norm"),
                       linear(name + "_q"),     linear(name + "_k"),
                       linear(name + "_v"),     linear(name + "_o"),
                       config.head_dim};
  };
  T5Block block{.attention = attention("attn"), .feed_forward_norm = weights.rms_norm(prefix + "ffn_norm")};
  if (side == Side::decoder) block.cross_attention = attention("cross_attn");
  if (config.own<T5Settings>().is_gated) {
    block.feed_forward = GatedFeedForward{linear("ffn_gate"), linear("ffn_up"), linear("ffn_down"), config.activation};
  } else {
    block.feed_forward = FeedForward{linear("ffn_up"), linear("ffn_down"), config.activation};
  }
  return block;
}

T5Stack load_stack(const ModelConfig& config, const Weights& weights, Side side) {
  const auto& own = config.own<T5Settings>();
  T5Stack stack{.norm = weights.rms_norm(gguf_prefix(side) + "output_norm")};
  for (std::int64_t index = 0; index < depth(config, side); ++index) {
    stack.blocks.push_back(load_block(config, weights, side, index));
  }
  const Tensor terms = weights.tensor(gguf_prefix(side) + "blk.0.attn_rel_b.weight");
  if (side == Side::encoder) {
    stack.relative_terms.relative = own.buckets.relative_positions(terms);
    as_constant(stack.relative_terms.relative.table);
  } else {
    stack.relative_terms.distance_bias = as_constant(own.buckets.distance_bias(terms));
    stack.norm.gain = as_constant(stack.norm.gain * own.output_scale);
  }
  return stack;
}

class T5 final : public Model {
 public:
  T5(const ModelConfig& config, const Weights& weights)
      : embedding_(weights.embedding("token_embd")),
        encoder_(load_stack(config, weights, Side::encoder)),
        decoder_(load_stack(config, weights, Side::decoder)),
        head_(weights.head(embedding_)) {}

  Tensor encode(Batch& sources) const override { return encoder_(embedding_(sources.tokens()), sources); }

  KeysAndValues project_source(std::int64_t layer, const Tensor& encoded) const override {
    return decoder_.blocks.at(layer).cross_attention.value().project(encoded);
  }

  Tensor hidden_states(Batch& batch) const override { return decoder_(embedding_(batch.tokens()), batch); }
  Tensor logits(const Tensor& hidden) const override { return head_(hidden); }

 private:
  EmbeddingTable embedding_;
  T5Stack encoder_;
  T5Stack decoder_;
  Projection head_;
};

class T5Encoder final : public Model {
 public:
  T5Encoder(const ModelConfig& config, const Weights& weights)
      : embedding_(weights.embedding("token_embd")), encoder_(load_stack(config, weights, Side::encoder)) {}

  Tensor hidden_states(Batch& batch) const override { return encoder_(embedding_(batch.tokens()), batch); }

 private:
  EmbeddingTable embedding_;
  T5Stack encoder_;
};

void list_stack(const ModelConfig& config, WeightList& list, Side side) {
  const auto& own = config.own<T5Settings>();
  const std::int64_t width = config.width;
  const std::int64_t all_heads = config.heads * config.head_dim;
  const std::int64_t inner = config.feed_forward_width;
  const std::string stack = side == Side::encoder ? "encoder." : "decoder.";
  const auto attention = [&](const std::string& gguf, const std::string& part, const std::string& module) {
    list.rms_norm(gguf + "_norm", part + "layer_norm", width);
    for (const char* each : {"q", "k", "v"}) list.linear(gguf + "_" + each, part + module + each, {all_heads, width});
    list.linear(gguf + "_o", part + module + "o", {width, all_heads});
  };

  for (std::int64_t index = 0; index < depth(config, side); ++index) {
    list.start_group(layer_of(config, index), gguf_prefix(side) + layer_module(index, ""),
                     fmt::format("{}block.{}.layer.", stack, index));
    attention("attn", "0.", "SelfAttention.");
    if (index == 0) {
      list.tensor("attn_rel_b.weight", "0.SelfAttention.relative_attention_bias.weight", WeightRole::vector,
                  {own.buckets.count, config.heads});
    }
    if (side == Side::decoder) attention("cross_attn", "1.", "EncDecAttention.");
    const std::string last = side == Side::decoder ? "2." : "1.";
    list.rms_norm("ffn_norm", last + "layer_norm", width);
    if (own.is_gated) list.linear("ffn_gate", last + "DenseReluDense.wi_0", {inner, width});
    list.linear("ffn_up", last + (own.is_gated ? "DenseReluDense.wi_1" : "DenseReluDense.wi"), {inner, width});
    list.linear("ffn_down", last + "DenseReluDense.wo", {width, inner});
  }

  list.start_group(layer_of(config, depth(config, side) - 1), gguf_prefix(side), stack);
  WeightSpec& gain = list.tensor("output_norm.weight", "final_layer_norm.weight", WeightRole::vector, {width});
  if (side == Side::encoder) return;
  // llama.cpp has no output scale, so a converted file has it in this gain.
  gain.to_gguf = [scale = own.output_scale](const Tensor& stored) { return cast(stored, DType::f32) * scale; };
}

void list_weights(const ModelConfig& config, WeightList& list) {
  // The one embedding has three names, of which a writer may have kept any.
  std::string embedding = "shared";
  for (const char* other : {"encoder.embed_tokens", "decoder.embed_tokens"}) {
    if (!list.stores("", embedding + ".weight") && list.stores("", std::string(other) + ".weight")) embedding = other;
  }
  if (config.family->structure == Structure::encoder) {
    list.token_embedding(embedding, {config.vocabulary, config.width});
  } else {
    list.vocabulary(embedding, {config.vocabulary, config.width});
    list_stack(config, list, Side::decoder);
  }
  list_stack(config, list, Side::encoder);
}

}  // namespace

Family t5_family() {
  using C = ModelConfig;
  return {
      .name = "t5",
      .structure = Structure::encoder_decoder,
      .sizes =
          {
              {&C::vocabulary, "vocab_size", "vocab_size", constant_size<32128>},
              {&C::context, "n_positions", "context_length", constant_size<512>},
              {&C::layers, "num_layers", "block_count", constant_size<6>},
              {&C::width, "d_model", "embedding_length", constant_size<512>},
              {&C::feed_forward_width, "d_ff", "feed_forward_length", constant_size<2048>},
              {&C::heads, "num_heads", "attention.head_count", constant_size<8>},
              {&C::kv_heads, "", "", [](const C& c) { return c.heads; }},
              {&C::head_dim, "d_kv", "attention.key_length", constant_size<64>},
          },
      .norm_epsilon = {"layer_norm_epsilon", "attention.layer_norm_rms_epsilon", 1e-6},
      .activation = {"", Activation::relu},
      .positions = Positions::none,
      .read_json = read_t5_json,
      .read_gguf = read_t5_gguf,
      .write_gguf = write_t5_gguf,
      .list_weights = list_weights,
      // The first checkpoints have terms for cross-attention, which no implementation reads.
      .ignored_tensors = {".embed_tokens.weight", "EncDecAttention.relative_attention_bias.weight",
                          ".cross_attn_rel_b.weight"},
      .make = make_model<T5>,
  };
}

Family t5_encoder_family() {
  Family family = t5_family();
  family.name = "t5encoder";
  family.class_name = "T5EncoderModel";
  family.structure = Structure::encoder;
  family.ignored_towers = {"decoder.", "lm_head."};
  family.make = make_model<T5Encoder>;
  return family;
}

}  // namespace treadle

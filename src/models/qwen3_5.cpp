// The text model of Qwen3.5. Most layers are gated delta networks, and the others attend, with a gate on the result.
// Its RoPE has three positions for each token, which in text are one and the same.

#include "models/qwen3_5.h"

#include <algorithm>
#include <variant>

#include "base/fail.h"

namespace treadle {
namespace {

constexpr std::string_view kInterval = "full_attention_interval";
constexpr std::string_view kRecurrentLayers = "attention.recurrent_layers";
constexpr std::string_view kSections = "rope.dimension_sections";

/// Hugging Face stores each gain less this, but for those inside the recurrent layers.
constexpr double kGainOffset = 1;

bool is_recurrent(const ModelConfig& config, std::int64_t layer) {
  return layer < config.layers && config.layer_states[layer].kind == StateKind::recurrent;
}

// ---- The model ----

using Mixer = std::variant<Attention, GatedDeltaNet>;

Mixer load_mixer(const ModelConfig& config, const Weights& weights, std::int64_t layer) {
  if (!is_recurrent(config, layer)) return load_attention(config, weights, layer);
  return load_delta_net(config.own<Qwen35Settings>().delta_net, config, weights, layer);
}

struct Qwen35Block {
  RmsNorm mixer_norm;
  Mixer mixer;
  RmsNorm feed_forward_norm;
  AnyFeedForward feed_forward;
};

class Qwen35 final : public Decoder {
 public:
  Qwen35(const ModelConfig& config, const Weights& weights,
         const std::function<AnyFeedForward(std::int64_t)>& feed_forward_of)
      : Decoder(config, weights) {
    for (std::int64_t layer = 0; layer < config.layers; ++layer) {
      blocks_.push_back({weights.rms_norm(layer_module(layer, "attn_norm")), load_mixer(config, weights, layer),
                         weights.rms_norm(layer_module(layer, "post_attention_norm")), feed_forward_of(layer)});
    }
  }

  Tensor hidden_states(Batch& batch) const override {
    Rotations rotations(config(), batch);
    Tensor x = embed(batch);
    for (std::int64_t layer = 0; layer < std::ssize(blocks_); ++layer) {
      const auto& [mixer_norm, mixer, feed_forward_norm, feed_forward] = blocks_[layer];
      batch.enter(layer, x);
      const Tensor residual = batch.kept_rows(layer, x);
      if (const auto* attention = std::get_if<Attention>(&mixer)) {
        x = residual + (*attention)(mixer_norm(x), batch, rotations.enter(layer));
      } else {
        x = residual + std::get<GatedDeltaNet>(mixer)(mixer_norm(x), batch);
      }
      x = x + feed_forward(feed_forward_norm(x));
    }
    return final_norm(x);
  }

 private:
  std::vector<Qwen35Block> blocks_;
};

// ---- Its weights ----

void list_draft_weights(const ModelConfig& config, WeightList& list) {
  list.linear("nextn.eh_proj", "", {config.width, 2 * config.width});
  for (const char* norm : {"attn_norm", "nextn.enorm", "nextn.hnorm"}) list.rms_norm(norm, "", config.width);
  if (list.stores("nextn.shared_head_norm.weight", "")) list.rms_norm("nextn.shared_head_norm", "", config.width);
  for (const std::string table : {"nextn.embed_tokens", "nextn.shared_head_head"}) {
    if (list.stores(table + ".weight", "")) list.linear(table, "", {config.vocabulary, config.width});
  }
}

void list_dense(const ModelConfig& config, WeightList& list) {
  list_qwen3_5(config, list, [&] { list_feed_forward(config, list, config.feed_forward_width); });
}

std::unique_ptr<Model> make_dense(const ModelConfig& config, const Weights& weights) {
  return make_qwen3_5(config, weights, [&](std::int64_t layer) { return load_feed_forward(config, weights, layer); });
}

// ---- Its settings ----

/// Which layers are recurrent, if the last of every so many attends.
std::vector<bool> with_interval(std::int64_t layers, std::int64_t interval) {
  std::vector<bool> recurrent;
  for (std::int64_t layer = 1; layer <= layers; ++layer) recurrent.push_back(layer % interval != 0);
  return recurrent;
}

void adopt(const Qwen35Settings& own, const std::vector<bool>& recurrent, ModelConfig& config) {
  config.own_settings = own;
  config.gated_attention = true;
  config.layers -= own.draft_layers;
  config.layer_states.resize(config.layers);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    if (recurrent[layer]) config.layer_states[layer] = own.delta_net.state();
  }
}

void read_json(const JsonValue& json, ModelConfig& config) {
  std::vector<bool> recurrent = with_interval(config.layers, read_size(json, kInterval, 4));
  if (const auto types = json.find<std::vector<std::string>>("layer_types")) {
    for (std::int64_t layer = 0; layer < config.layers; ++layer) recurrent[layer] = (*types)[layer] != "full_attention";
  }
  adopt({read_delta_net(json)}, recurrent, config);
}

void read_gguf(GgufKeyReader& keys, ModelConfig& config) {
  constexpr std::string_view drafts_key = "nextn_predict_layers";
  const std::int64_t drafts = keys.get_or(drafts_key, 0) == 0 ? 0 : keys.size(drafts_key, {}, config.layers - 1);
  const std::vector<bool> recurrent =
      keys.get_or(kRecurrentLayers, with_interval(config.layers, keys.size(kInterval, 4)));
  if (std::ssize(recurrent) != config.layers) {
    fail<FormatError>("{}: {} must have an entry for each of {} layers", keys.file().source(), kRecurrentLayers,
                      config.layers);
  }
  keys.ignore(kSections);
  adopt({read_delta_net(keys), drafts}, recurrent, config);
}

void write_gguf(const ModelConfig& config, GgufKeyWriter& keys) {
  write_delta_net(config.own<Qwen35Settings>().delta_net, keys);
  std::vector<bool> recurrent;
  for (std::int64_t layer = 0; layer < config.layers; ++layer) recurrent.push_back(is_recurrent(config, layer));
  keys.set(kRecurrentLayers, recurrent);
  const std::int64_t interval = std::find(recurrent.begin(), recurrent.end(), false) - recurrent.begin() + 1;
  if (recurrent == with_interval(config.layers, interval)) keys.set_size(kInterval, interval);
  // The pairs take the three positions in turn.
  const auto pairs = static_cast<std::int32_t>(config.rope.dims / 2);
  keys.set(kSections, std::vector<std::int32_t>{(pairs + 2) / 3, (pairs + 1) / 3, pairs / 3, 0});
}

}  // namespace

void list_qwen3_5(const ModelConfig& config, WeightList& list, const std::function<void()>& add_feed_forward) {
  const auto& own = config.own<Qwen35Settings>();
  const auto list_layer = [&](std::int64_t layer) {
    if (is_recurrent(config, layer)) {
      list_delta_net(own.delta_net, config.width, list);
    } else {
      list_attention(config, list, {config.kv_heads, config.head_dim});
      list_head_norms(list, config.head_dim, kGainOffset);
    }
    list.rms_norm("post_attention_norm", "post_attention_layernorm", config.width, kGainOffset);
    add_feed_forward();
  };
  list_decoder(config, list, list_layer, kGainOffset);
  // These are listed so that `convert` keeps them.
  for (std::int64_t layer = config.layers; layer < config.layers + own.draft_layers; ++layer) {
    list.start_layer(layer, "");
    list_layer(layer);
    list_draft_weights(config, list);
  }
}

std::unique_ptr<Model> make_qwen3_5(const ModelConfig& config, const Weights& weights,
                                    const std::function<AnyFeedForward(std::int64_t layer)>& feed_forward_of) {
  return std::make_unique<Qwen35>(config, weights, feed_forward_of);
}

Family qwen3_5_family() {
  Family family = llama_family();
  family.name = "qwen3_5_text";
  family.multimodal_name = "qwen3_5";
  family.gguf_name = "qwen35";
  family.size(&ModelConfig::context).fallback = constant_size<32768>;
  family.size(&ModelConfig::kv_heads).fallback = constant_size<4>;
  family.size(&ModelConfig::head_dim).fallback = constant_size<256>;
  family.positions = Positions::rotary;
  family.rope.part = 0.25;
  family.own_layer_type = "linear_attention";
  family.fixed_settings = {{"attention_bias", "false"}, {"attn_output_gate", "true"}, {"mlp_only_layers", "[]"}};
  family.read_json = read_json;
  family.read_gguf = read_gguf;
  family.write_gguf = write_gguf;
  family.list_weights = list_dense;
  family.ignored_towers = {"visual.", "mtp."};
  family.make = make_dense;
  return family;
}

}  // namespace treadle

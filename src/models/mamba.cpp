// Gu and Dao, "Mamba: Linear-Time Sequence Modeling with Selective State Spaces".

#include "base/fail.h"
#include "base/sizes.h"
#include "compile/placement.h"
#include "models/decoder.h"
#include "models/recurrent_weights.h"
#include "models/settings.h"

namespace treadle {
namespace {

struct MambaSettings {
  std::int64_t channels;
  std::int64_t taps;
  /// The numbers in each channel's state.
  std::int64_t keys;
  std::int64_t step_rank;
  bool projection_bias = false;
  bool conv_bias = true;
};

struct MambaBlock {
  RmsNorm norm;
  SelectiveStateSpace mixer;

  Tensor operator()(const Tensor& x, Batch& batch) const {
    const Tensor residual = batch.kept_rows(mixer.layer, x);
    return residual + mixer(norm(x), batch);
  }
};

MambaBlock load_block(const ModelConfig& config, const Weights& weights, std::int64_t layer) {
  const auto named = [&](const char* module) { return layer_module(layer, module); };
  const std::int64_t channels = config.own<MambaSettings>().channels;
  return {weights.rms_norm(named("attn_norm")),
          SelectiveStateSpace{.layer = layer,
                              .input = weights.linear_rows(named("ssm_in"), 0, channels),
                              .gate = weights.linear_rows(named("ssm_in"), channels, channels),
                              .conv = load_conv(config, weights, layer),
                              .selection = weights.linear(named("ssm_x")),
                              .step = weights.linear(named("ssm_dt")),
                              .rate = as_constant(contiguous(transpose(weights.tensor(named("ssm_a"))))),
                              .skip = weights.tensor(named("ssm_d")),
                              .output = weights.linear(named("ssm_out"))}};
}

class Mamba final : public Decoder {
 public:
  Mamba(const ModelConfig& config, const Weights& weights) : Decoder(config, weights) {
    for (std::int64_t layer = 0; layer < config.layers; ++layer) blocks_.push_back(load_block(config, weights, layer));
  }

  Tensor hidden_states(Batch& batch) const override {
    Tensor x = embed(batch);
    for (const MambaBlock& block : blocks_) {
      batch.enter(block.mixer.layer, x);
      x = block(x, batch);
    }
    return final_norm(x);
  }

 private:
  std::vector<MambaBlock> blocks_;
};

void list_weights(const ModelConfig& config, WeightList& list) {
  const auto& [channels, taps, keys, step_rank, projection_bias, conv_bias] = config.own<MambaSettings>();
  list.vocabulary("embeddings", {config.vocabulary, config.width});
  list.rms_norm("output_norm", "norm_f", config.width);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    list.start_layer(layer, "layers");
    list.rms_norm("attn_norm", "norm", config.width);
    list.linear("ssm_in", "mixer.in_proj", {2 * channels, config.width}, {.bias = projection_bias});
    list_conv_taps(list, "mixer.conv1d.weight", channels, taps);
    if (conv_bias) list.tensor("ssm_conv1d.bias", "mixer.conv1d.bias", WeightRole::vector, {channels});
    list.linear("ssm_x", "mixer.x_proj", {step_rank + 2 * keys, channels});
    list.linear("ssm_dt", "mixer.dt_proj", {channels, step_rank}, {.bias = true, .bypassed = true});
    list.tensor("ssm_a", "mixer.A_log", WeightRole::vector, {channels, keys}).from_hugging_face = rates_from_logarithms;
    list.tensor("ssm_d", "mixer.D", WeightRole::vector, {channels});
    list.linear("ssm_out", "mixer.out_proj", {config.width, channels}, {.bias = projection_bias, .bypassed = true});
  }
}

void adopt(const MambaSettings& own, ModelConfig& config) {
  config.own_settings = own;
  config.layer_states.assign(config.layers,
                             LayerState::recurrent({{own.taps - 1, own.channels}, {own.keys, own.channels}}));
}

void read_json(const JsonValue& json, ModelConfig& config) {
  const std::optional<JsonValue> rank = json.child("time_step_rank");
  const bool is_given = rank && rank->dump() != R"("auto")";
  adopt({.channels = read_size(json, "intermediate_size", read_size(json, "expand", 2) * config.width),
         .taps = read_size(json, "conv_kernel", 4, kLargestStateSize),
         .keys = read_size(json, "state_size", 16, kLargestStateSize),
         .step_rank = is_given ? read_size(json, "time_step_rank") : ceil_divide(config.width, 16),
         .projection_bias = json.get_or("use_bias", false),
         .conv_bias = json.get_or("use_conv_bias", true)},
        config);
}

void read_gguf(GgufKeyReader& keys, ModelConfig& config) {
  keys.allow_only("ssm.dt_b_c_rms", false);
  adopt({.channels = keys.size("ssm.inner_size"),
         .taps = keys.size("ssm.conv_kernel", {}, kLargestStateSize),
         .keys = keys.size("ssm.state_size", {}, kLargestStateSize),
         .step_rank = keys.size("ssm.time_step_rank")},
        config);
}

void write_gguf(const ModelConfig& config, GgufKeyWriter& keys) {
  const auto& own = config.own<MambaSettings>();
  if (own.projection_bias || !own.conv_bias || own.channels != 2 * config.width) {
    fail<UnsupportedError>("GGUF holds a mamba model only with use_bias false, use_conv_bias true and expand 2");
  }
  keys.set_size("feed_forward_length", 0);
  keys.set_size("attention.head_count", 0);
  keys.set_size("ssm.conv_kernel", own.taps);
  keys.set_size("ssm.inner_size", own.channels);
  keys.set_size("ssm.state_size", own.keys);
  keys.set_size("ssm.time_step_rank", own.step_rank);
  keys.set("ssm.dt_b_c_rms", false);
}

}  // namespace

Family mamba_family() {
  using C = ModelConfig;
  return {
      .name = "mamba",
      .tensor_prefix = "backbone.",
      .sizes =
          {
              {&C::vocabulary, "vocab_size", "vocab_size"},
              // Nothing in the model limits it.
              {&C::context, "", "context_length", constant_size<1 << 20>},
              {&C::layers, "num_hidden_layers", "block_count"},
              {&C::width, "hidden_size", "embedding_length"},
          },
      .norm_epsilon = {"layer_norm_epsilon", "attention.layer_norm_rms_epsilon", 1e-5},
      .activation = {"hidden_act", Activation::silu},
      .positions = Positions::none,
      .own_layer_type = "linear_attention",
      .read_json = read_json,
      .read_gguf = read_gguf,
      .write_gguf = write_gguf,
      .list_weights = list_weights,
      .make = make_model<Mamba>,
  };
}

}  // namespace treadle

#include "models/t5_config.h"

#include <cmath>
#include <string>

#include "base/fail.h"
#include "base/log.h"

namespace treadle {
namespace {

constexpr std::int64_t kMostLayers = 1024;
constexpr std::int64_t kFarthestBucket = 1 << 16;

constexpr std::string_view kDecoderLayers = "decoder_block_count";
constexpr std::string_view kStartToken = "decoder_start_token_id";
constexpr std::string_view kBuckets = "attention.relative_buckets_count";
// llama.cpp reads neither of these.
constexpr std::string_view kMaxDistance = "attention.relative_max_distance";
constexpr std::string_view kOutputScale = "logit_scale";

/// The only ones that GGUF can mean.
Activation usual_activation(bool is_gated) { return is_gated ? Activation::gelu_tanh : Activation::relu; }

double first_output_scale(const ModelConfig& config) { return 1 / std::sqrt(static_cast<double>(config.width)); }

/// Until now, `config` has had the encoder's count of layers.
void complete(ModelConfig& config, T5Settings own, std::int64_t decoder_layers, int start_token,
              std::string_view source) {
  const auto [count, max_distance] = own.buckets;
  if (count < 4 || max_distance <= count / 2) {
    fail<FormatError>("{}: {} buckets of relative positions cannot cover a distance of {}", source, count,
                      max_distance);
  }
  own.encoder_layers = config.layers;
  config.own_settings = own;
  if (config.family->structure == Structure::encoder) return;

  if (start_token < 0 || start_token >= config.vocabulary) {
    fail<FormatError>("{}: {} is {}, outside the vocabulary of {}", source, kStartToken, start_token,
                      config.vocabulary);
  }
  config.layers = decoder_layers;
  config.decoder_start_token = start_token;
  LayerState state = LayerState::full({config.heads, config.head_dim});
  state.cross = state.kv;
  config.layer_states.assign(decoder_layers, state);
}

/// From a name such as "relu" or "gated-silu".
Activation activation_in(const JsonValue& kind) {
  const auto name = kind.as<std::string>();
  if (name == "relu" || name == "gated-relu") return Activation::relu;
  if (name == "silu" || name == "gated-silu") return Activation::silu;
  if (name == "gated-gelu" || name == "gated-gelu_new" || name == "gelu_new") return Activation::gelu_tanh;
  if (name == "gelu") return Activation::gelu;
  refuse(kind, "relu, silu, gelu and gelu_new, each plain or gated");
}

}  // namespace

void read_t5_json(const JsonValue& json, ModelConfig& config) {
  // transformers derives dense_act_fn, is_gated_act and scale_decoder_outputs, but follows a file that has them.
  const std::optional<JsonValue> kind = json.child("feed_forward_proj");
  if (const std::optional<JsonValue> activation = json.child("dense_act_fn")) {
    config.activation = read_activation(*activation);
  } else if (kind) {
    config.activation = activation_in(*kind);
  }
  const bool is_scaled = json.get_or("scale_decoder_outputs", json.get_or("tie_word_embeddings", true));
  const RelativeBuckets usual;
  const T5Settings own{
      .buckets = {read_size(json, "relative_attention_num_buckets", usual.count, kFarthestBucket),
                  read_size(json, "relative_attention_max_distance", usual.max_distance, kFarthestBucket)},
      .is_gated = json.get_or("is_gated_act", kind && kind->as<std::string>().starts_with("gated-")),
      .output_scale = is_scaled ? first_output_scale(config) : 1};
  complete(config, own, read_size(json, "num_decoder_layers", config.layers, kMostLayers),
           json.get_or(kStartToken, json.get_or("pad_token_id", 0)), json.source());
}

void read_t5_gguf(GgufKeyReader& keys, ModelConfig& config) {
  const GgufFile& file = keys.file();
  const bool is_gated = file.find("enc.blk.0.ffn_gate.weight") != nullptr;
  config.activation = usual_activation(is_gated);
  keys.ignore("attention.layer_norm_epsilon");
  // llama.cpp's converter drops the scale. Only T5 1.1 goes without, which has both gates and a head of its own.
  const bool is_scaled = !is_gated || file.find("output.weight") == nullptr;
  const T5Settings own{.buckets = {keys.size(kBuckets, {}, kFarthestBucket),
                                   keys.size(kMaxDistance, RelativeBuckets().max_distance, kFarthestBucket)},
                       .is_gated = is_gated,
                       .output_scale = keys.get_or(kOutputScale, is_scaled ? first_output_scale(config) : 1)};
  complete(config, own, keys.size(kDecoderLayers, config.layers, kMostLayers), keys.get_or(kStartToken, 0),
           file.source());
}

void write_t5_gguf(const ModelConfig& config, GgufKeyWriter& keys) {
  const auto& own = config.own<T5Settings>();
  if (config.activation != usual_activation(own.is_gated)) {
    fail<UnsupportedError>("GGUF cannot say that a t5 model's feed_forward_proj is other than relu or gated-gelu");
  }
  keys.set_size(kBuckets, own.buckets.count);
  if (own.buckets.max_distance != RelativeBuckets().max_distance) {
    keys.set_ours(kMaxDistance, static_cast<std::uint32_t>(own.buckets.max_distance));
  }
  if (!config.decoder_start_token) return;

  if (config.layers > own.encoder_layers) {
    log(LogLevel::warning, "llama.cpp cannot run a t5 model whose decoder has more layers than its encoder");
  }
  keys.set_size("block_count", own.encoder_layers);
  keys.set_size(kDecoderLayers, config.layers);
  keys.set_size(kStartToken, *config.decoder_start_token);
  keys.set_float(kOutputScale, 1);
}

}  // namespace treadle

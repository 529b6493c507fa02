#pragma once

#include <cstdint>

#include "models/settings.h"
#include "nn/relative_buckets.h"

namespace treadle {

/// ModelConfig::layers counts the decoder's, if there is one.
struct T5Settings {
  std::int64_t encoder_layers = 0;
  RelativeBuckets buckets;
  bool is_gated = false;
  /// Multiplies the decoder's result. The first T5 had 1 / sqrt(width), since its head is its embedding.
  double output_scale = 1;
};

void read_t5_json(const JsonValue& json, ModelConfig& config);
void read_t5_gguf(GgufKeyReader& keys, ModelConfig& config);

/// Says that there is no output scale, so the weights must have taken it in.
void write_t5_gguf(const ModelConfig& config, GgufKeyWriter& keys);

}  // namespace treadle

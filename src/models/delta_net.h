#pragma once

// The settings and the weights of Qwen3.5's recurrent layers.

#include <cstdint>

#include "models/settings.h"
#include "models/weights.h"
#include "nn/recurrent.h"

namespace treadle {

struct DeltaNetSizes {
  std::int64_t taps = 0;
  /// Of the queries and the keys, each of which serves as many heads.
  std::int64_t groups = 0;
  std::int64_t heads = 0;
  /// The widths of a head.
  std::int64_t keys = 0;
  std::int64_t values = 0;

  /// Of the queries, the keys and the values together.
  std::int64_t channels() const { return 2 * groups * keys + heads * values; }
  LayerState state() const { return LayerState::recurrent({{taps - 1, channels()}, {heads, keys, values}}); }
};

DeltaNetSizes read_delta_net(const JsonValue& json);
DeltaNetSizes read_delta_net(GgufKeyReader& keys);
void write_delta_net(const DeltaNetSizes& sizes, GgufKeyWriter& keys);

/// Adds "linear_attn" to the layer that has been started.
void list_delta_net(const DeltaNetSizes& sizes, std::int64_t width, WeightList& list);

GatedDeltaNet load_delta_net(const DeltaNetSizes& sizes, const ModelConfig& config, const Weights& weights,
                             std::int64_t layer);

}  // namespace treadle

#pragma once

// What Gemma 4's family (gemma4_family.cpp) and its model (gemma4.cpp) know of each other.

#include <cstdint>
#include <memory>
#include <vector>

#include "models/mixture.h"

namespace treadle {

/// The shapes of the heads, and which layers share keys and values, are in ModelConfig::layer_states.
struct Gemma4Settings {
  /// Of the embedding that each layer has of its own. 0 for none.
  std::int64_t layer_input_width = 0;
  /// In the global layers, one projection gives both.
  bool keys_are_values = false;
  /// One for each layer.
  std::vector<std::int64_t> feed_forward_widths;
  /// If ModelConfig::experts is not 0, every layer has them beside its dense feed-forward.
  Mixture mixture;
};

void list_gemma4_weights(const ModelConfig& config, WeightList& list);
std::unique_ptr<Model> make_gemma4(const ModelConfig& config, const Weights& weights);

}  // namespace treadle

#pragma once

// Qwen3.5 but for its feed-forward layers, in which its two kinds differ.

#include <cstdint>
#include <functional>
#include <memory>

#include "models/decoder.h"
#include "models/delta_net.h"
#include "models/mixture.h"

namespace treadle {

struct Qwen35Settings {
  DeltaNetSizes delta_net;
  /// After the others, a GGUF file may have layers that guess further tokens. They are not run.
  std::int64_t draft_layers = 0;

  // The rest is for the kind with experts.
  Mixture mixture;
  /// Whether the shared expert's gate is stored as [width], as llama-quantize leaves it, and not as [1, width].
  bool has_flat_gate = false;
};

/// `add_feed_forward` adds to the layer that has been started.
void list_qwen3_5(const ModelConfig& config, WeightList& list, const std::function<void()>& add_feed_forward);

std::unique_ptr<Model> make_qwen3_5(const ModelConfig& config, const Weights& weights,
                                    const std::function<AnyFeedForward(std::int64_t layer)>& feed_forward_of);

}  // namespace treadle

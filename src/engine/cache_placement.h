#pragma once

#include <functional>
#include <span>
#include <vector>

#include "models/layer_devices.h"
#include "nn/cached_batch.h"

namespace treadle {

/// The state of each layer.
struct PlacedCache {
  std::vector<LayerCache> stored;
  /// The same for the model's steps, in which all seems to lie on its layer's device. See lend().
  std::vector<LayerCache> traced;
};

using CacheMaker = std::function<LayerCache(std::size_t layer, Device& device)>;

/// Applies the ops of some typical steps.
using StepTracer = std::function<void(std::span<const LayerCache> cache)>;

/// Puts each layer's state on its device. If that refuses an op that touches the state, it goes to the host instead, so
/// that a step moves a few rows and not the whole cache. With no tracer, nothing goes to the host.
PlacedCache place_cache(const LayerDevices& devices, const CacheMaker& make, const StepTracer& trace_steps);

}  // namespace treadle

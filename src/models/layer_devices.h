#pragma once

#include <cstdint>
#include <vector>

#include "treadle/device.h"

namespace treadle {

/// Where a model lies. Its embeddings are with the first layer, and its final norm and its head with the last.
struct LayerDevices {
  /// One for each layer.
  std::vector<Device*> layers;
  /// Works in host memory, for the devices that cannot.
  Device* host;
};

/// The layers from `first` up to `stop`. Starting at 0 takes in what comes before the layers, and stopping at their
/// end what comes after them.
struct LayerRange {
  std::int64_t first = 0;
  std::int64_t stop = 0;
};

}  // namespace treadle

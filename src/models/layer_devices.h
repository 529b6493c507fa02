#pragma once

#include <cstdint>
#include <vector>

#include "treadle/device.h"

namespace treadle {

/// Where a model lies. Its embeddings are with the first layer, and its final norm with the last.
struct LayerDevices {
  /// One for each layer.
  std::vector<Device*> layers;
  /// Works in host memory, for the devices that cannot.
  Device* host;
  /// Puts the head with the embeddings, and not with the last layer. Whoever runs the model moves its input there.
  bool head_is_first = false;

  Device& head() const { return *(head_is_first ? layers.front() : layers.back()); }
};

/// The layers from `first` up to `stop`. Starting at 0 takes in what comes before the layers, and stopping at their
/// end what comes after them.
struct LayerRange {
  std::int64_t first = 0;
  std::int64_t stop = 0;
  /// See LayerDevices.
  bool head_is_first = false;
};

}  // namespace treadle

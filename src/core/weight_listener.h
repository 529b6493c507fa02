#pragma once

#include <string_view>

#include "core/device.h"

namespace treadle {

/// A device derives from this too if it wants the names of the weights that are loaded onto it, for its reports.
class WeightListener {
 public:
  virtual ~WeightListener() = default;

  virtual void learn(std::string_view name, const Tensor& weight) = 0;
};

/// Returns `weight`, once its device has been told its name.
inline Tensor announced(std::string_view name, Tensor weight) {
  if (auto* listener = dynamic_cast<WeightListener*>(&weight.device())) listener->learn(name, weight);
  return weight;
}

}  // namespace treadle

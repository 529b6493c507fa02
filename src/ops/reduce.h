#pragma once

#include <cstdint>

#include "core/op.h"

namespace treadle::ops {

enum class Reduction : std::uint8_t { sum, mean, max, min, argmax, argmin, logsumexp };

/// (x [..., length]) -> [...]
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  Reduction reduction;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops

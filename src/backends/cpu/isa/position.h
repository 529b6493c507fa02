#pragma once

#include <cstdint>

#include "treadle/ops/position.h"

namespace treadle::cpu_backend {

/// How one head turns.
struct Turn {
  const float* cosines;
  const float* sines;
  std::int64_t pairs;
  RopePairing pairing;
  /// 1, or -1 to turn the other way.
  float direction;
};

/// Loops over one contiguous head. `out` may be `x`.
struct PositionKernels {
  /// Writes only the channels that turn.
  void (*rotate)(const Turn& turn, const float* x, float* out);
};

}  // namespace treadle::cpu_backend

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

/// `out` may be `x`.
struct PositionKernels {
  /// Turns `heads` runs of 2 * pairs channels, which lie back to back.
  void (*rotate)(const Turn& turn, const float* x, float* out, std::int64_t heads);
};

}  // namespace treadle::cpu_backend

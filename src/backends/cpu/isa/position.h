#pragma once

#include <cstdint>

#include "treadle/ops/position.h"

namespace treadle::cpu_backend {

/// Loops over one contiguous head. `out` may be an input.
struct PositionKernels {
  /// `table` is the cosines, then the sines.
  void (*rotate)(RopePairing pairing, const float* x, const float* table, float* out, std::int64_t pairs);
};

}  // namespace treadle::cpu_backend

#pragma once

#include <cstdint>

#include "ops/binary.h"
#include "treadle/ops/elementwise.h"

namespace treadle::cpu_backend {

/// Loops over contiguous floats. An element's result does not depend on its place, and `out` may be an input.
struct ElementwiseKernels {
  void (*combine)(ops::Arithmetic arithmetic, const float* a, const float* b, float* out, std::int64_t count);
  /// Times `up`, unless that is null.
  void (*activate)(Activation activation, const float* x, const float* up, float* out, std::int64_t count);
};

}  // namespace treadle::cpu_backend

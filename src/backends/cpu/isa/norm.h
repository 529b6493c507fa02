#pragma once

#include <cstdint>

namespace treadle::cpu_backend {

/// Loops over one contiguous row. `out` may be an input.
struct NormKernels {
  void (*normalize)(bool centered, float epsilon, const float* x, float* out, std::int64_t count);
};

}  // namespace treadle::cpu_backend

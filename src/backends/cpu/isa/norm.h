#pragma once

#include <cstdint>

#include "ops/norm_kind.h"

namespace treadle::cpu_backend {

/// log_softmax(x) is (x - peak) - log_total. Where all are -infinity, both are 0.
struct SoftmaxShift {
  float peak;
  float log_total;
};

/// Loops over one contiguous row. `out` may be an input.
struct NormKernels {
  void (*normalize)(ops::NormKind kind, float epsilon, const float* x, float* out, std::int64_t count);
  void (*normalize_backward)(ops::NormKind kind, float epsilon, const float* x, const float* gradient, float* out,
                             std::int64_t count);

  /// softmax(x) * factor
  void (*softmax)(const float* x, float factor, float* out, std::int64_t count);
  SoftmaxShift (*softmax_shift)(const float* x, std::int64_t count);
  void (*log_softmax)(const float* x, float* out, std::int64_t count);
  /// `y` is the result of either.
  void (*softmax_backward)(bool logarithm, const float* y, const float* gradient, float* out, std::int64_t count);
};

}  // namespace treadle::cpu_backend

#pragma once

#include <cstdint>

namespace treadle::cpu_backend {

/// A step of AdamW, with its bias corrections folded in.
struct AdamWFactors {
  float keep_mean;
  float add_mean;
  float keep_square;
  float add_square;
  float keep_parameter;
  float step;
  float epsilon;
};

/// Loops over contiguous floats, in place.
struct TrainingKernels {
  void (*adamw)(const AdamWFactors& factors, const float* gradient, float* parameter, float* mean, float* mean_square,
                std::int64_t count);
};

}  // namespace treadle::cpu_backend

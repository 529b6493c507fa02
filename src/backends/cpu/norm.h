#pragma once

#include "backends/cpu/context.h"
#include "compile/fused_ops.h"

namespace treadle::cpu_backend {

/// The first float of an optional f32 input.
inline const float* floats_of(const Launch& launch, int input) {
  return input == ops::kAbsent ? nullptr : reinterpret_cast<const float*>(launch.inputs[input].host());
}

/// One row through a norm and whatever is fused to it. `out` may be `x`.
void normalize(const Isa& isa, const ops::AffineNorm& op, const Launch& launch, const float* x, float* out,
               std::int64_t width);

}  // namespace treadle::cpu_backend

#pragma once

#include <cstdint>

#include "backends/gpu/target.h"
#include "core/layout.h"

namespace treadle::gpu {

/// A packed tensor of floats, of i8, or with more than two axes has the dense layout.
inline std::int64_t packed_bytes(DType dtype, const Shape& shape, const Target& /*target*/) {
  return extent_bytes(dense_layout(dtype, shape));
}

}  // namespace treadle::gpu

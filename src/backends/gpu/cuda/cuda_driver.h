#pragma once

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/cuda_like/compiler.h"
#include "backends/gpu/driver.h"

namespace treadle::gpu {

extern const Vendor kCuda;

namespace cuda {

// `capability` is 80 for sm_80.

/// What the architecture decides. The sizes are the least of any such chip, and there is no BLAS.
Target target_for(int capability);

/// Its log says what each kernel uses and spills. Throws DeviceError if there is no NVRTC.
cuda_like::Compiler compiler_for(int capability, int newest_toolkit = kNewestToolkit);

}  // namespace cuda
}  // namespace treadle::gpu

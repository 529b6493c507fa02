#pragma once

#include <string_view>

#include "backends/gpu/cuda_like/compiler.h"
#include "backends/gpu/driver.h"

namespace treadle::gpu {

extern const Vendor kHip;

namespace hip {

// An `architecture` is such as "gfx1030", or "gfx90a:sramecc+:xnack-".

/// What the architecture decides. The sizes are the least of any such chip.
Target target_for(std::string_view architecture);

/// Throws DeviceError if there is no hipRTC.
cuda_like::Compiler compiler_for(std::string_view architecture);

}  // namespace hip
}  // namespace treadle::gpu

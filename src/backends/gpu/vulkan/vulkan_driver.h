#pragma once

#include "backends/gpu/driver.h"

namespace treadle::gpu {

/// In a build without its shaders, it has no devices and says why.
extern const Vendor kVulkan;

}  // namespace treadle::gpu

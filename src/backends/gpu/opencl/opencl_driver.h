#pragma once

#include "backends/gpu/driver.h"

namespace treadle::gpu {

/// Counts the devices of all platforms, in the loader's order.
extern const Vendor kOpenCl;

}  // namespace treadle::gpu

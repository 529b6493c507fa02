#pragma once

#include <memory>

#include "backends/gpu/driver.h"
#include "backends/gpu/settings.h"
#include "core/device.h"

namespace treadle::gpu {

/// The back end, over any vendor's driver.
std::unique_ptr<Device> make_gpu_device(std::unique_ptr<Driver> driver, const Settings& settings);

}  // namespace treadle::gpu

#pragma once

#include <memory>

#include "core/device.h"

namespace treadle {

/// The options with their defaults filled in. Throws ValueError or DeviceError for one that this machine cannot meet.
DeviceOptions resolve_cpu_options(DeviceOptions options);

/// Takes resolved options.
std::unique_ptr<Device> make_cpu_device(const DeviceOptions& options);

}  // namespace treadle

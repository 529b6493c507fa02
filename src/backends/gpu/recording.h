#pragma once

#include <memory>
#include <span>

#include "backends/gpu/runtime.h"
#include "core/device.h"

namespace treadle::gpu {

/// A capture where the driver has them, and otherwise a list of launches.
std::unique_ptr<Recording> make_recording(const std::shared_ptr<Runtime>& runtime, std::span<const Launch> launches);

}  // namespace treadle::gpu

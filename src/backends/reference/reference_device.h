#pragma once

#include <memory>

#include "core/device.h"

namespace treadle {

/// Runs each op's own float64 definition, on one thread. It is what the other back ends are held against.
std::unique_ptr<Device> make_reference_device();

}  // namespace treadle

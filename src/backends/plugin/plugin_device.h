#pragma once

#include <memory>

#include "backends/plugin/back_end.h"
#include "core/device.h"

namespace treadle::plugin {

/// The back end must outlive the device. Throws what the plug-in's open() reports.
std::unique_ptr<Device> make_plugin_device(const BackEnd& back_end, int index, int threads);

}  // namespace treadle::plugin

#pragma once

// A plug-in's kernels, and the two ways to launch them. The caller holds the runtime's mutex.

#include <memory>
#include <span>

#include "backends/plugin/runtime.h"
#include "core/device.h"

namespace treadle::plugin {

/// For a node as the plug-in sees it. With no `op`, it is a copy of the input's bytes.
std::unique_ptr<Kernel> make_kernel(std::shared_ptr<Runtime> runtime, const treadle_plugin_op* op, NodeSpec spec);

/// Device::run() and Device::record().
void run_launches(Runtime& runtime, std::span<const Launch> launches);
std::unique_ptr<Recording> record_launches(const std::shared_ptr<Runtime>& runtime, std::span<const Launch> launches);

}  // namespace treadle::plugin

#pragma once

#include <memory>

#include "backends/cpu/context.h"

namespace treadle::cpu_backend {

/// Goes by the layouts alone, whatever the node's op.
std::unique_ptr<Kernel> prepare_matmul(const Context& context, const NodeSpec& spec);

}  // namespace treadle::cpu_backend

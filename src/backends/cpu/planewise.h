#pragma once

#include <memory>

#include "backends/cpu/context.h"
#include "ops/convolution.h"

namespace treadle::cpu_backend {

/// For a convolution whose groups have one channel on each side.
std::unique_ptr<Kernel> prepare_depthwise(const Context& context, const ops::Convolution& op);

}  // namespace treadle::cpu_backend

#pragma once

#include <memory>

#include "backends/cpu/context.h"
#include "ops/convolution.h"

namespace treadle::cpu_backend {

/// Whether this is a convolution, or a transposed one, that Winograd's tiles can do faster. The batch has no say, so
/// that an image's bits do not depend on it.
bool suits_winograd(const ops::Convolution& op);

std::unique_ptr<Kernel> prepare_winograd(const Context& context, const ops::Convolution& op);

}  // namespace treadle::cpu_backend

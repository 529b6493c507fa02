#pragma once

#include <memory>

#include "core/buffer.h"
#include "treadle/tensor.h"

namespace treadle {

/// The buffer of a constant weight that has moved to `device`. All that hold it at one time share one copy.
std::shared_ptr<Buffer> moved_weight(const Tensor& weight, Device& device);

}  // namespace treadle

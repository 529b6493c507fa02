#pragma once

#include "treadle/tensor.h"

namespace treadle {

/// Room on `device` for a copy of a count of live rows. Until the original is next written, same_live_rows() takes the
/// two for one count, as it does all copies of one value. So tensors that move one by one can still meet in an op.
Tensor allocate_copy_of_count(const Tensor& count, Device& device);

}  // namespace treadle

#pragma once

// Sharing elements with other array libraries. A Tape does not notice what they write.

#include <memory>

#include "treadle/tensor.h"

namespace treadle {

/// Where a tensor's elements lie.
struct HostMemory {
  /// The element whose indices are all 0. The strides lead to the others.
  void* first = nullptr;
  bool is_read_only = false;
};

/// The memory of `x`, which lasts as long as `x` does. That of a broadcast view is read-only. Throws DeviceError unless
/// its device works in host memory, TypeError if it is packed, and ValueError if it is traced.
HostMemory host_memory(const Tensor& x);

/// wrap() for elements that lie `strides` apart, where a stride of 0 broadcasts. Throws TypeError for a block format,
/// and ValueError if a stride is negative or if two axes interleave or overlap.
Tensor wrap(const HostMemory& memory, const Shape& shape, const Strides& strides, DType dtype,
            std::shared_ptr<const void> owner = {}, Device& device = cpu());

}  // namespace treadle

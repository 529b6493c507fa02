#pragma once

// Access to a tensor's elements that runs no kernel, so that a faulty one cannot vouch for itself. Only a packed
// tensor, whose layout is its device's secret, goes through copy().

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/layout.h"
#include "treadle/tensor.h"

namespace treadle::conformance {

Device& reference();

/// Calls visit(offset, bytes) for each unbroken run of a layout's elements, in row-major order.
void for_each_run(const Layout& layout, const std::function<void(std::int64_t, std::int64_t)>& visit);

/// The stored bytes in row-major order.
std::vector<std::byte> bytes_of(const Tensor& x);

/// The decoded elements in row-major order.
std::vector<double> values_of(const Tensor& x);

/// How many elements, in row-major order, come before the first dead row.
std::int64_t live_elements(const Tensor& x);

/// A copy on `device` of the whole buffer behind `x`, padding included, seen through the same view.
Tensor replica(const Tensor& x, Device& device);

/// A copy of `x` in its device's own layout which, unlike the result of pack(), can be written to.
Tensor packed_replica(const Tensor& x);

}  // namespace treadle::conformance

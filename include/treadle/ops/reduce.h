#pragma once

// Ops along an axis. A negative axis counts from the end. They take floats and integers unless they say otherwise, and
// throw TypeError for a block format.

#include <cstdint>

#include "treadle/tensor.h"

namespace treadle {

// ---- Reductions ----
// The result lacks `axis`, or has it with size 1 if `keep_axis`. Without an axis, all elements are reduced to rank 0.

/// In the type of a float, or i64 for an integer, which wraps around. The error of a float sum does not grow with the
/// length, and its bits do not depend on the strides.
Tensor sum(const Tensor& x);
Tensor sum(const Tensor& x, int axis, bool keep_axis = false);

/// Of floats. NaN if there are none.
Tensor mean(const Tensor& x);
Tensor mean(const Tensor& x, int axis, bool keep_axis = false);

/// NaN if any element is. Throws ShapeError if there are none. Equal extremes share the gradient evenly.
Tensor max(const Tensor& x);
Tensor max(const Tensor& x, int axis, bool keep_axis = false);
Tensor min(const Tensor& x);
Tensor min(const Tensor& x, int axis, bool keep_axis = false);

/// The i32 index of the first element that max() or min() would give.
Tensor argmax(const Tensor& x, int axis, bool keep_axis = false);
Tensor argmin(const Tensor& x, int axis, bool keep_axis = false);

/// log(sum(exp(x))), of floats, without overflow.
Tensor logsumexp(const Tensor& x, int axis, bool keep_axis = false);

/// Running sums, typed as by sum().
Tensor cumsum(const Tensor& x, int axis);

// ---- Sorting ----
// Equal elements keep their order, and NaN is the largest.

enum class Order : std::uint8_t { ascending, descending };

struct Sorted {
  Tensor values;
  /// i32: where along the axis each value was.
  Tensor indices;
};

/// Both results have the shape of `x`. Throws ShapeError if the axis is too long for an i32.
Sorted sort(const Tensor& x, int axis = -1, Order order = Order::ascending);

/// The indices of sort().
Tensor argsort(const Tensor& x, int axis = -1, Order order = Order::ascending);

/// The `k` largest, largest first. Throws ShapeError unless 0 <= k <= the size of the axis.
Sorted top_k(const Tensor& x, std::int64_t k, int axis = -1);

}  // namespace treadle

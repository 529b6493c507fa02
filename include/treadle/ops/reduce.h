#pragma once

// Ops along an axis. A negative axis counts from the end.

#include <cstdint>

#include "treadle/tensor.h"

namespace treadle {

// ---- Reductions ----
// The result lacks `axis`, or has it with size 1 if `keep_axis`. Without an axis, all elements are reduced to rank 0.

/// In the type of a float, or i64 for an integer.
Tensor sum(const Tensor& x);
Tensor sum(const Tensor& x, int axis, bool keep_axis = false);

Tensor mean(const Tensor& x);
Tensor mean(const Tensor& x, int axis, bool keep_axis = false);

/// NaN if any element is. Throws ShapeError if there are none.
Tensor max(const Tensor& x);
Tensor max(const Tensor& x, int axis, bool keep_axis = false);
Tensor min(const Tensor& x);
Tensor min(const Tensor& x, int axis, bool keep_axis = false);

/// The i32 index of the first element that max() or min() would give.
Tensor argmax(const Tensor& x, int axis, bool keep_axis = false);
Tensor argmin(const Tensor& x, int axis, bool keep_axis = false);

/// log(sum(exp(x))), without overflow.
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

Sorted sort(const Tensor& x, int axis = -1, Order order = Order::ascending);
Tensor argsort(const Tensor& x, int axis = -1, Order order = Order::ascending);

/// The `k` largest, largest first.
Sorted top_k(const Tensor& x, std::int64_t k, int axis = -1);

}  // namespace treadle

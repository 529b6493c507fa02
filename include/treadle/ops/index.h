#pragma once

// Reading and writing by i32 or i64 indices. An index that is out of range throws IndexError.

#include "treadle/tensor.h"

namespace treadle {

/// Rows of `table` [rows, width], of any type, as f32 [..., width] for i32 or i64 `indices` [...].
/// An index outside [0, rows) throws IndexError.
Tensor take_rows(const Tensor& table, const Tensor& indices);

/// The elements of `x` at `indices` along `axis`, as numpy.take_along_axis: the other axes broadcast.
Tensor gather(const Tensor& x, int axis, const Tensor& indices);

/// `x` with each of `values` added at its index along `axis`, in row-major order. `indices` broadcasts to `values`.
Tensor scatter_add(const Tensor& x, int axis, const Tensor& indices, const Tensor& values);

}  // namespace treadle

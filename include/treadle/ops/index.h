#pragma once

// Reading and writing by i32 or i64 indices. An index that is negative or too large throws IndexError, before anything
// is written. Repeated indices take effect in row-major order, on any number of threads: of several writes to one place
// the last stays, and it alone has a gradient.

#include "treadle/tensor.h"

namespace treadle {

// ---- Rows ----

/// Rows of `table` [rows, width], of any type, as f32 [..., width] for `indices` [...]. For a batch of tables
/// [outer..., rows, width], `indices` broadcasts to [outer..., n] and the result is [outer..., n, width].
Tensor take_rows(const Tensor& table, const Tensor& indices);

/// Writes `rows` [outer..., n, width], converted as by copy(), into `table` [outer..., size, width] at `indices`
/// [outer..., n], and returns the table. The outer axes of `indices` and `rows` broadcast to the table's.
Tensor put_rows(const Tensor& table, const Tensor& indices, const Tensor& rows);

// ---- Along any axis ----
// A block format moves only in whole rows: `axis` is not its last, and the last axis of the indices has size 1.

/// The slices of `x` at `indices` [n] along `axis`, which becomes n long.
Tensor index_select(const Tensor& x, int axis, const Tensor& indices);

/// The elements of `x` at `indices` along `axis`, as numpy.take_along_axis: the other axes broadcast.
Tensor gather(const Tensor& x, int axis, const Tensor& indices);

/// `x` with each of `values`, converted as by copy(), put at its index along `axis`. `indices` and `values` broadcast
/// against each other, and in the other axes to `x`.
Tensor scatter(const Tensor& x, int axis, const Tensor& indices, const Tensor& values);

/// The same for floats that are added to those of `x`. The sums are kept in f32, and have the type of `x`.
Tensor scatter_add(const Tensor& x, int axis, const Tensor& indices, const Tensor& values);

}  // namespace treadle

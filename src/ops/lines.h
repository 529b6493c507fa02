#pragma once

// Reductions, scans, sorts and softmax are defined over the last axis. These bring any other axis there.

#include <string_view>

#include "core/op.h"

namespace treadle::ops {

/// A view of `x` with `axis` last and the others in their order. Throws, naming `op`, if there is no such axis, if it
/// has dead rows, or if `x` is packed or in a block format.
Tensor with_axis_last(std::string_view op, const Tensor& x, int axis);

/// The same as a copy if the axis had to move, for an op that passes over each row more than once.
Tensor rows_along(std::string_view op, const Tensor& x, int axis);

/// `rows`, contiguous, with its last axis moved back to `axis`.
Tensor with_axis_restored(const Tensor& rows, int axis);

/// The signature of an op that works on each row of its first `inputs` inputs alone.
Signature row_by_row(std::vector<Result> results, const Layout& x, int inputs = 1);

/// Throws ShapeError unless there is such an axis and an i32 can index it.
void require_indexable(std::string_view op, const Shape& shape, int axis);

/// Writes all of an operand from values in row-major order.
void write_in_order(const HostView& output, std::span<const double> values);

}  // namespace treadle::ops

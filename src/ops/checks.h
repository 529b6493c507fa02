#pragma once

// What shape rules have in common. Each names the op and the operand when it throws.

#include <cstdint>
#include <string_view>

#include "base/fail.h"
#include "core/layout.h"

namespace treadle::ops {

inline void require_float(std::string_view op, std::string_view role, const Layout& operand) {
  if (!is_float(operand.dtype)) fail<TypeError>("{}: {} is {}, not f32, f16 or bf16", op, role, name(operand.dtype));
}

inline void require_dtype(std::string_view op, std::string_view role, const Layout& operand, DType dtype) {
  if (operand.dtype != dtype) fail<TypeError>("{}: {} is {}, not {}", op, role, name(operand.dtype), name(dtype));
}

inline void require_rank(std::string_view op, std::string_view role, const Layout& operand, int rank) {
  if (operand.shape.rank() == rank) return;
  fail<ShapeError>("{}: {} {} must have {} axes", op, role, to_string(operand.shape), rank);
}

inline void require_least_rank(std::string_view op, std::string_view role, const Layout& operand, int rank) {
  if (operand.shape.rank() >= rank) return;
  fail<ShapeError>("{}: {} {} must have at least {} {}", op, role, to_string(operand.shape), rank,
                   rank == 1 ? "axis" : "axes");
}

inline void require_shape(std::string_view op, std::string_view role, const Layout& operand, const Shape& shape) {
  if (operand.shape == shape) return;
  fail<ShapeError>("{}: {} is {}, not {}", op, role, to_string(operand.shape), to_string(shape));
}

/// `axis` counted from 0, where a negative one counts from the end.
inline int checked_axis(std::string_view op, const Shape& shape, std::int64_t axis) {
  if (axis < -shape.rank() || axis >= shape.rank()) {
    fail<ShapeError>("{}: {} has no axis {}", op, to_string(shape), axis);
  }
  return static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
}

inline void require_indices(std::string_view op, std::string_view role, const Layout& operand) {
  if (operand.dtype == DType::i32 || operand.dtype == DType::i64) return;
  fail<TypeError>("{}: {} are {}, not i32 or i64", op, role, name(operand.dtype));
}

/// The shape that both broadcast to, by NumPy's rule.
inline Shape common_shape(std::string_view op, const Shape& a, const Shape& b) {
  Shape shape = a.rank() >= b.rank() ? a : b;
  for (int axis = -1; axis >= -a.rank() && axis >= -b.rank(); --axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) {
      fail<ShapeError>("{}: {} and {} do not broadcast against each other", op, to_string(a), to_string(b));
    }
    shape[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return shape;
}

/// For launches too, in every back end.
inline void require_index(std::string_view op, std::string_view role, std::int64_t index, std::int64_t size) {
  if (index < 0 || index >= size) fail<IndexError>("{}: {} {} is outside [0, {})", op, role, index, size);
}

/// `shape` without its last `axes` axes.
inline Shape outer_axes(const Shape& shape, int axes) { return Shape(std::span(shape.begin(), shape.end() - axes)); }

}  // namespace treadle::ops

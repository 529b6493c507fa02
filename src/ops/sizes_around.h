#pragma once

// A shape as an op sees it that works along one axis.

#include <cstdint>
#include <string_view>

#include "base/fail.h"
#include "treadle/shape.h"

namespace treadle::ops {

/// The product of the sizes of axes [first, stop).
inline std::int64_t count_of_axes(const Shape& shape, int first, int stop) {
  std::int64_t count = 1;
  for (int axis = first; axis < stop; ++axis) count *= shape[axis];
  return count;
}

inline Shape with_size(Shape shape, int axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

inline Shape without_axis(const Shape& shape, int axis) {
  Shape rest;
  for (int kept = 0; kept < shape.rank(); ++kept) {
    if (kept != axis) rest.push_back(shape[kept]);
  }
  return rest;
}

inline Shape with_new_axis(Shape shape, int axis, std::int64_t size) {
  shape.push_back(size);
  for (int place = shape.rank() - 1; place > axis; --place) shape[place] = shape[place - 1];
  return with_size(shape, axis, size);
}

/// Where an added axis goes, counted from 0. A negative `axis` counts from the end of the longer shape.
inline int checked_new_axis(std::string_view op, const Shape& shape, int axis) {
  if (shape.rank() == kMaxRank) fail<ShapeError>("{}: {} has the most axes that a tensor can", op, to_string(shape));
  if (axis < -shape.rank() - 1 || axis > shape.rank()) {
    fail<ShapeError>("{}: {} cannot get a new axis {}", op, to_string(shape), axis);
  }
  return axis < 0 ? axis + shape.rank() + 1 : axis;
}

}  // namespace treadle::ops

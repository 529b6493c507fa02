#include "core/layout.h"

#include <algorithm>

#include "base/fail.h"
#include "formats/format.h"

namespace treadle {

Layout dense_layout(DType dtype, const Shape& shape) {
  Layout layout{dtype, shape, shape};
  const std::int64_t count = shape.count();
  if (row_width(layout) % block_size(dtype) != 0) {
    fail<ShapeError>("{} needs a last axis that is a multiple of {}, but the shape is {}", name(dtype),
                     block_size(dtype), to_string(shape));
  }
  stored_bytes(dtype, count);
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    layout.strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return layout;
}

bool is_dense(const Layout& layout) {
  if (layout.packed) return false;
  if (layout.shape.count() == 0) return true;
  std::int64_t stride = 1;
  for (int axis = layout.shape.rank() - 1; axis >= 0; --axis) {
    if (layout.shape[axis] > 1 && layout.strides[axis] != stride) return false;
    stride *= layout.shape[axis];
  }
  return true;
}

bool is_broadcast(const Layout& layout) {
  for (int axis = 0; axis < layout.shape.rank(); ++axis) {
    if (layout.shape[axis] > 1 && layout.strides[axis] == 0) return layout.shape.count() > 0;
  }
  return false;
}

std::int64_t extent_bytes(const Layout& layout) {
  if (layout.packed) return layout.packed_bytes;
  if (layout.shape.count() == 0) return 0;
  std::int64_t elements = 1;
  for (int axis = 0; axis < layout.shape.rank(); ++axis) elements += (layout.shape[axis] - 1) * layout.strides[axis];
  return stored_bytes(layout.dtype, elements);
}

std::int64_t row_count(const Layout& layout) {
  std::int64_t rows = 1;
  for (int axis = 0; axis + 1 < layout.shape.rank(); ++axis) rows *= layout.shape[axis];
  return rows;
}

std::int64_t row_width(const Layout& layout) { return layout.shape.rank() == 0 ? 1 : layout.shape[-1]; }

std::int64_t column_stride(const Layout& layout) { return row_width(layout) <= 1 ? 1 : layout.strides[-1]; }

std::int64_t row_offset(const Layout& layout, std::int64_t row) {
  std::int64_t elements = 0;
  for (int axis = layout.shape.rank() - 2; axis > 0; --axis) {
    elements += row % layout.shape[axis] * layout.strides[axis];
    row /= layout.shape[axis];
  }
  if (layout.shape.rank() > 1) elements += row * layout.strides[0];
  const Format& format = format_of(layout.dtype);
  return (format.block_size == 1 ? elements : elements / format.block_size) * format.block_bytes;
}

std::string to_string(const Layout& layout) {
  std::string text = fmt::format("{}{}", name(layout.dtype), to_string(layout.shape));
  if (layout.packed) return text + " packed";
  return is_dense(layout) ? text : text + " strides " + to_string(layout.strides);
}

}  // namespace treadle

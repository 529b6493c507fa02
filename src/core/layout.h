#pragma once

#include <cstdint>
#include <string>

#include "treadle/dtype.h"
#include "treadle/shape.h"

namespace treadle {

/// How a tensor's elements lie, counted from its first. A row is a run along the last axis.
struct Layout {
  DType dtype = DType::f32;
  Shape shape;
  /// Never negative. For a block format the last is 1, and the others are multiples of the block size.
  Strides strides;
  bool packed = false;
  /// The size of the device's own layout, if `packed`; the strides then mean nothing.
  std::int64_t packed_bytes = 0;

  bool operator==(const Layout&) const = default;
};

/// Row-major with no gaps. Throws ShapeError if the rows are not whole blocks or the size overflows.
Layout dense_layout(DType dtype, const Shape& shape);

bool is_dense(const Layout& layout);

/// Whether some element is reached by more than one index.
bool is_broadcast(const Layout& layout);

/// The distance from the first byte to just past the last.
std::int64_t extent_bytes(const Layout& layout);

std::int64_t row_count(const Layout& layout);
std::int64_t row_width(const Layout& layout);

/// The distance between the elements, or the blocks, of a row, in units of their size.
std::int64_t column_stride(const Layout& layout);

/// The byte offset of a row, counted in row-major order.
std::int64_t row_offset(const Layout& layout, std::int64_t row);

/// Such as "f32[4, 512]", with the strides if they are not dense.
std::string to_string(const Layout& layout);

}  // namespace treadle

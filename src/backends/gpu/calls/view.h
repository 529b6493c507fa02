#pragma once

#include "backends/gpu/calls/types.h"

namespace treadle::gpu {

enum { kViewAxes = 8 };

/// An operand as `rows` rows of `width` elements, which lie `step` apart. The axes that count the rows are merged where
/// they can be, and listed from the innermost. Strides are in elements.
struct View {
  i64 sizes[kViewAxes];
  i64 strides[kViewAxes];
  i64 rows;
  i64 width;
  i64 step;
  /// The size of axis 0, which a count of live rows limits.
  i64 leading;
  i32 axes;
  i32 dtype;
};

}  // namespace treadle::gpu

#include "backends/gpu/calls/view.h"

/// The index of a row's first element.
FUNCTION i64 row_start(const View view, i64 row) {
  i64 start = 0;
  UNROLL_FOR_REGISTERS
  for (int axis = 0; axis < kViewAxes; ++axis) {
    if (axis + 1 >= view.axes) return start + row * view.strides[axis];
    const i64 outer = quotient(row, view.sizes[axis]);
    start += (row - outer * view.sizes[axis]) * view.strides[axis];
    row = outer;
  }
  return start;
}

/// How many of a view's rows are live.
#define LIVE_ROWS(view) \
  (IS_GIVEN(live_count) ? quotient((view).rows, (view).leading) * LIVE_COUNT((view).leading) : (view).rows)

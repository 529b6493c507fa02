#include "backends/gpu/calls/view.h"

/// The index of a row's first element.
FUNCTION i64 row_start(const View view, i64 row) {
  i64 start = 0;
  UNROLL_FOR_REGISTERS
  for (int axis = 0; axis < kViewAxes; ++axis) {
    // An exit that read a stride would make NVRTC index the view at run time, and so copy it to each item's stack.
    if (axis >= view.axes) break;
    const i64 outer = axis + 1 < view.axes ? quotient(row, view.sizes[axis]) : 0;
    start += (row - outer * view.sizes[axis]) * view.strides[axis];
    row = outer;
  }
  return start;
}

/// How many of a view's rows are live.
#define LIVE_ROWS(view) \
  (IS_GIVEN(live_count) ? quotient((view).rows, (view).leading) * LIVE_COUNT((view).leading) : (view).rows)

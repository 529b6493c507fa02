#pragma once

#include "backends/gpu/calls/view.h"

namespace treadle::gpu {

/// The elements that one group sorts in its shared memory.
enum { kSortTile = 1024 };

/// One pass of a sort, which leaves the columns of each run of a row in order.
struct SortCall {
  View x;
  /// The length of the runs that this pass makes: a power of two.
  i64 run;
  /// How many of a row's first elements are wanted, and so of any run's.
  i64 count;
  /// The distance between the rows that this pass writes.
  i64 pitch;
  i32 descending;
  i32 sorts_dead_rows;
  i32 moves_values;
};

}  // namespace treadle::gpu

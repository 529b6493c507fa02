#pragma once

#include "backends/gpu/calls/view.h"

namespace treadle::gpu {

// In these views a row is a line along the indexed axis. There is one for each element of the picked side, in row-major
// order: the line that the element lies on, or goes with.

struct GatherCall {
  View source;
  /// Of single elements.
  View indices;
};

struct ScatterCall {
  View destination;
  View indices;
  View values;
  /// Each line's turns, in the order of their indices.
  View turns;
  /// How many elements of the picked side lie between one turn and the next.
  i64 inner;
  i32 adds;
};

}  // namespace treadle::gpu

#pragma once

#include "backends/gpu/calls/view.h"

namespace treadle::gpu {

/// How many elements an item loads before it uses any, so that their latencies overlap.
enum { kTeamBatch = 8 };

/// Rows that are each worked on by a team of neighbouring items, which take its columns in turn.
struct TeamRows {
  View view;
  /// The items of a team: a power of two, up to a group.
  i64 team;
};

}  // namespace treadle::gpu

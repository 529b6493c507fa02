#pragma once

#include "backends/gpu/calls/view.h"

namespace treadle::gpu {

/// The rows whose blocks are interleaved by packing. packing.h describes the layout.
enum { kPanelRows = 8 };

/// The rows of a weight of any type, packed or not.
struct Weight {
  /// Dense, if the weight is packed.
  View rows;
  /// In panels: the offset of the first lone scale.
  i64 lone_scales;
};

/// Rows of a table, chosen by indices if there are any, and otherwise all in order.
struct TakeCall {
  Weight table;
  View indices;
  View destination;
  /// Of each of the table's matrices: its rows, and the indices that choose among them.
  i64 choices;
  i64 taken;
  i32 ignores_live_rows;
};

}  // namespace treadle::gpu

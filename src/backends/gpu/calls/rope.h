#pragma once

#include "backends/gpu/calls/view.h"

namespace treadle::gpu {

/// A pair's frequency, as digits * 2^exponent turns for each position, and which of its token's positions it takes.
struct RopeRate {
  i64 digits;
  i32 exponent;
  i32 axis;
};

struct RopeTableCall {
  /// As elements.
  View positions;
  i64 positions_per_token;
  i64 pairs;
  float magnitude;
};

/// Rows that turn, and their cosines and sines. The table's width is the number of pairs, which may be 0.
struct Rotation {
  View x;
  View table;
  i64 heads_per_turn;
  i32 is_interleaved;
  /// The factor of the sines.
  float direction;
};

struct RopeCall {
  Rotation rotation;
  View result;
  /// One for each pair and, unless it stays where it is, one for each channel that does not turn.
  i64 items_per_row;
};

}  // namespace treadle::gpu

#pragma once

#include "backends/gpu/calls/view.h"

namespace treadle::gpu {

struct CopyCall {
  View source;
  View destination;
  /// For a copy inside a node whose count of live rows is about another operand.
  i32 ignores_live_rows;
};

enum { kTransposedTile = 32 };

/// Planes whose rows are compact in the destination, and whose columns are in the source.
struct Planes {
  /// Each plane as one element.
  View starts;
  i64 row_stride;
  i64 column_stride;
};

struct TransposeCall {
  Planes source;
  Planes destination;
  i64 rows;
  i64 columns;
};

/// Between dense rows of blocks and panels.
struct RepackCall {
  i64 rows;
  i64 blocks_in_row;
  i64 lone_scales;
  i32 block_bytes;
  i32 words_start;
  i32 to_panels;
};

enum { kLevelCells = 512 };

/// LevelTable, for each of its cells.
struct LevelCells {
  float levels[kLevelCells];
  i32 codes[kLevelCells];
};

struct EncodeCall {
  View source;
  View destination;
  i32 block_bytes;
  /// The Search of a format that has one.
  i32 starts;
  float lowest;
  float highest;
  float emphasis;
  float inner;
  float outer;
};

}  // namespace treadle::gpu

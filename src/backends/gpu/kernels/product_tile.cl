// A group of 256 items multiplies two tiles in shared memory, and each item keeps 4 by 4 sums in registers. Whoever
// includes this fills the tiles, so the factors may lie anywhere.

#include "backends/gpu/calls/matmul.h"

enum {
  kItemSide = 4,
  kItemsAcross = kProductTileSide / kItemSide,
  /// In float4, between neighbours along the depth. The one to spare puts them in different banks.
  kTilePitch = kItemsAcross + 1
};

enum Side { kLeft, kRight };

struct Tiles {
  float4 sides[2][kProductTileDepth * kTilePitch];
};

/// A group's share of the work.
struct TileTask {
  i64 product;
  i64 part;
  i64 row;
  i64 column;
  i64 begin;
  i64 end;
};

FUNCTION TileTask task_of(const ProductTiling tiling, i64 group) {
  const i64 across = (tiling.columns + kProductTileSide - 1) / kProductTileSide;
  const i64 down = (tiling.rows + kProductTileSide - 1) / kProductTileSide;
  const i64 band = quotient(group, across);
  const i64 matrix = quotient(band, down);
  TileTask task;
  task.product = quotient(matrix, tiling.parts);
  task.part = matrix - task.product * tiling.parts;
  task.row = (band - matrix * down) * kProductTileSide;
  task.column = (group - band * across) * kProductTileSide;
  task.begin = task.part * tiling.depth_each;
  task.end = min64(task.begin + tiling.depth_each, tiling.depth);
  return task;
}

// An item fills kItemSide places of a tile, all at one depth. Neighbouring items take neighbours along the depth or
// across it, whichever lie together in memory.

FUNCTION int filled_depth(bool along_depth) { return along_depth ? ITEM % kItemsAcross : ITEM / kItemsAcross; }
FUNCTION int filled_outer(bool along_depth, int i) { return filled_depth(!along_depth) + i * kItemsAcross; }

FUNCTION void fill(LOCAL Tiles* tiles, int side, bool along_depth, int i, float value) {
  const int outer = filled_outer(along_depth, i);
  COMPONENT(tiles->sides[side][filled_depth(along_depth) * kTilePitch + outer / 4], outer % 4) = value;
}

// Where in the group's tile an item's sums belong.

FUNCTION int summed_row(int i) { return ITEM / kItemsAcross * kItemSide + i; }
FUNCTION int summed_column(int j) { return ITEM % kItemsAcross * kItemSide + j; }

#define DECLARE_SUMS float sums[kItemSide][kItemSide] = {{0, 0, 0, 0}, {0, 0, 0, 0}, {0, 0, 0, 0}, {0, 0, 0, 0}}

FUNCTION void add_multiple(float factor, float4 row, INOUT float sums[kItemSide]) {
  sums[0] = fma(factor, row.x, sums[0]);
  sums[1] = fma(factor, row.y, sums[1]);
  sums[2] = fma(factor, row.z, sums[2]);
  sums[3] = fma(factor, row.w, sums[3]);
}

/// Waits until both tiles are filled, and returns when they may be filled again.
FUNCTION void multiply_tiles(LOCAL const Tiles* tiles, INOUT float sums[kItemSide][kItemSide]) {
  BARRIER();
  UNROLL_FOR_REGISTERS
  for (int k = 0; k < kProductTileDepth; ++k) {
    const float4 column = tiles->sides[kLeft][k * kTilePitch + ITEM / kItemsAcross];
    const float4 row = tiles->sides[kRight][k * kTilePitch + ITEM % kItemsAcross];
    add_multiple(column.x, row, sums[0]);
    add_multiple(column.y, row, sums[1]);
    add_multiple(column.z, row, sums[2]);
    add_multiple(column.w, row, sums[3]);
  }
  BARRIER();
}

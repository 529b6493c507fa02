// A group of 256 items multiplies two tiles in shared memory, and each item keeps 4 by 4 sums in registers. Whoever
// includes this fills the tiles, so the factors may lie anywhere.

#include "backends/gpu/calls/matmul.h"

enum {
  kItemSide = 4,
  kItemsAcross = kProductTileSide / kItemSide,
  /// In float4, between neighbours along the depth. The one to spare puts them in different banks.
  kTilePitch = kItemsAcross + 1
};

#define DECLARE_TILE(name) SHARED float4 name[kProductTileDepth * kTilePitch]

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

FUNCTION void fill(LOCAL float4* tile, bool along_depth, int i, float value) {
  ((LOCAL float*)(tile + filled_depth(along_depth) * kTilePitch))[filled_outer(along_depth, i)] = value;
}

// Where in the group's tile an item's sums belong.

FUNCTION int summed_row(int i) { return ITEM / kItemsAcross * kItemSide + i; }
FUNCTION int summed_column(int j) { return ITEM % kItemsAcross * kItemSide + j; }

FUNCTION void add_multiple(float factor, float4 row, float* sums) {
  sums[0] = fma(factor, row.x, sums[0]);
  sums[1] = fma(factor, row.y, sums[1]);
  sums[2] = fma(factor, row.z, sums[2]);
  sums[3] = fma(factor, row.w, sums[3]);
}

/// Waits until both tiles are filled, and returns when they may be filled again.
FUNCTION void multiply_tiles(LOCAL const float4* left, LOCAL const float4* right, float sums[kItemSide][kItemSide]) {
  BARRIER();
  UNROLL_FOR_REGISTERS
  for (int k = 0; k < kProductTileDepth; ++k) {
    const float4 column = left[k * kTilePitch + ITEM / kItemsAcross];
    const float4 row = right[k * kTilePitch + ITEM % kItemsAcross];
    add_multiple(column.x, row, sums[0]);
    add_multiple(column.y, row, sums[1]);
    add_multiple(column.z, row, sums[2]);
    add_multiple(column.w, row, sums[3]);
  }
  BARRIER();
}

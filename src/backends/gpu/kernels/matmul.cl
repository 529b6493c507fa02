#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/product_tile.cl"
#include "backends/gpu/kernels/view.cl"

/// What is left of a factor from a tile's first outer index on, as far as the end of the task's depth.
struct Slab {
  Bytes data;
  i64 start;
  i64 outer_step;
  i64 depth_step;
  i64 outers;
  i64 end;
  int dtype;
};

FUNCTION Slab slab_of(Bytes data, const MatmulFactor factor, const TileTask task, i64 first, i64 outers) {
  const i64 start = row_start(factor.matrices, task.product) + first * factor.outer_step;
  const Slab slab = {data,           start,    factor.outer_step,    factor.depth_step,
                     outers - first, task.end, factor.matrices.dtype};
  return slab;
}

FUNCTION void fill_from(LOCAL Tiles* tiles, int side, const Slab slab, i64 first_depth) {
  const bool along_depth = slab.depth_step <= slab.outer_step;
  const i64 depth = first_depth + filled_depth(along_depth);
  UNROLL_FOR_REGISTERS
  for (int i = 0; i < kItemSide; ++i) {
    const int outer = filled_outer(along_depth, i);
    float value = 0;
    if (outer < slab.outers && depth < slab.end) {
      const i64 at = slab.start + outer * slab.outer_step + depth * slab.depth_step;
      value = is_integer(slab.dtype) ? float(load_integer(slab.data, at, slab.dtype))
                                     : load_float(slab.data, at, slab.dtype);
    }
    fill(tiles, side, along_depth, i, value);
  }
}

/// The result is dense: [parts, products, rows, columns].
KERNEL void matmul(INPUT(left), INPUT(right), OUTPUT(result), CALL(MatmulCall)) {
  SHARED Tiles tiles;
  const ProductTiling tiling = call.tiling;
  const TileTask task = task_of(tiling, GROUP);
  const Slab left = slab_of(BYTES(left), call.left, task, task.row, tiling.rows);
  const Slab right = slab_of(BYTES(right), call.right, task, task.column, tiling.columns);

  DECLARE_SUMS;
  for (i64 depth = task.begin; depth < task.end; depth += kProductTileDepth) {
    fill_from(&tiles, kLeft, left, depth);
    fill_from(&tiles, kRight, right, depth);
    multiply_tiles(&tiles, sums);
  }

  const i64 matrix = task.part * call.left.matrices.rows + task.product;
  UNROLL_FOR_REGISTERS
  for (int i = 0; i < kItemSide; ++i) {
    const i64 row = task.row + summed_row(i);
    UNROLL_FOR_REGISTERS
    for (int j = 0; j < kItemSide; ++j) {
      const i64 column = task.column + summed_column(j);
      if (row < tiling.rows && column < tiling.columns) {
        store_float(WRITTEN_BYTES(result), (matrix * tiling.rows + row) * tiling.columns + column, call.dtype,
                    sums[i][j]);
      }
    }
  }
}

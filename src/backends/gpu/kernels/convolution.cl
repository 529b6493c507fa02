#include "backends/gpu/calls/convolution.h"
#include "backends/gpu/kernels/product_tile.cl"

/// A place in a tensor of planes, or the way from one to another.
struct Spot {
  i64 plane_start;
  int y;
  int x;
};

FUNCTION Spot moved(const Spot from, const Spot by) {
  const Spot spot = {from.plane_start + by.plane_start, from.y + by.y, from.x + by.x};
  return spot;
}

/// The way to the start of one of a grid's rows, which are counted over all its planes.
FUNCTION Spot way_to_line(const PointGrid grid, const GridPace pace, i64 line) {
  const i64 plane = quotient(line, grid.height);
  const Spot way = {plane * pace.plane, int(line - plane * grid.height) * pace.down, 0};
  return way;
}

FUNCTION Spot way_to_point(const PointGrid grid, const GridPace pace, i64 point) {
  const i64 line = quotient(point, grid.width);
  Spot way = way_to_line(grid, pace, line);
  way.x = int(point - line * grid.width) * pace.across;
  return way;
}

/// Where a row of the left factor or of the result starts.
FUNCTION Spot row_spot(const GridMatrix matrix, i64 group, i64 row) {
  const Spot spot = {group * matrix.group_step + row * matrix.outer.plane, matrix.top, matrix.left};
  return spot;
}

/// Where a column of the right factor starts.
FUNCTION Spot column_spot(const GridMatrix matrix, const PointGrid columns, i64 group, i64 column) {
  return moved(row_spot(matrix, group, 0), way_to_point(columns, matrix.outer, column));
}

FUNCTION i64 index_of(const GridMatrix matrix, const Spot spot) {
  return spot.plane_start + (spot.y * matrix.width + spot.x);
}

FUNCTION float element_at(Bytes data, const GridMatrix matrix, const Spot spot) {
  return u32(spot.y) < u32(matrix.height) && u32(spot.x) < u32(matrix.width)
             ? AT(float, data, index_of(matrix, spot))
             : 0;
}

FUNCTION void fill_from(LOCAL Tiles* tiles, int side, bool along_depth, Bytes data, const GridMatrix matrix,
                        const Spot starts[kItemSide], const PointGrid grid, i64 first_depth, i64 end) {
  const i64 depth = first_depth + filled_depth(along_depth);
  const Spot way = way_to_point(grid, matrix.inner, depth);
  UNROLL_FOR_REGISTERS
  for (int i = 0; i < kItemSide; ++i) {
    fill(tiles, side, along_depth, i, depth < end ? element_at(data, matrix, moved(starts[i], way)) : 0);
  }
}

KERNEL void convolve_tiles(INPUT(left), INPUT(right), OUTPUT(result), CALL(ConvolutionCall)) {
  SHARED Tiles tiles;
  const ProductTiling tiling = call.tiling;
  const TileTask task = task_of(tiling, GROUP);
  const bool along_depth = call.is_right_along_depth != 0;

  // Beyond the last row or column a tile repeats it, and those sums are dropped.
  Spot rows[kItemSide];
  Spot columns[kItemSide];
  UNROLL_FOR_REGISTERS
  for (int i = 0; i < kItemSide; ++i) {
    rows[i] = row_spot(call.left, task.product, min64(task.row + filled_outer(true, i), tiling.rows - 1));
    columns[i] = column_spot(call.right, call.columns, task.product,
                             min64(task.column + filled_outer(along_depth, i), tiling.columns - 1));
  }

  DECLARE_SUMS;
  for (i64 depth = task.begin; depth < task.end; depth += kProductTileDepth) {
    fill_from(&tiles, kLeft, true, BYTES(left), call.left, rows, call.depth, depth, task.end);
    fill_from(&tiles, kRight, along_depth, BYTES(right), call.right, columns, call.depth, depth, task.end);
    multiply_tiles(&tiles, sums);
  }

  WrittenBytes part = WRITTEN_BYTES(result) + 4 * task.part * call.part_step;
  UNROLL_FOR_REGISTERS
  for (int j = 0; j < kItemSide; ++j) {
    const i64 column = task.column + summed_column(j);
    const Spot way = way_to_point(call.columns, call.result.inner, column);
    UNROLL_FOR_REGISTERS
    for (int i = 0; i < kItemSide; ++i) {
      const i64 row = task.row + summed_row(i);
      if (row < tiling.rows && column < tiling.columns) {
        AT(float, part, index_of(call.result, moved(row_spot(call.result, task.product, row), way))) = sums[i][j];
      }
    }
  }
}

/// For too few rows to fill a tile. An item makes one part of one sum, and the parts take the depth's points in turn.
KERNEL void convolve_points(INPUT(left), INPUT(right), OUTPUT(result), CALL(ConvolutionCall)) {
  const ProductTiling tiling = call.tiling;
  const i64 element = quotient(GLOBAL_ITEM, tiling.parts);
  const i64 channel = quotient(element, tiling.columns);
  const i64 group = quotient(channel, tiling.rows);
  if (group >= call.groups) return;
  const int part = int(GLOBAL_ITEM - element * tiling.parts);
  const i64 column = element - channel * tiling.columns;
  const i64 row = channel - group * tiling.rows;
  const Spot left_start = row_spot(call.left, group, row);
  const Spot right_start = column_spot(call.right, call.columns, group, column);

  const int parts_down = int(tiling.parts) / call.parts_across;
  float sum = 0;
  for (i64 line = part / call.parts_across; line < call.depth.planes * call.depth.height; line += parts_down) {
    const Spot left_line = moved(left_start, way_to_line(call.depth, call.left.inner, line));
    const Spot right_line = moved(right_start, way_to_line(call.depth, call.right.inner, line));
    for (int x = part % call.parts_across; x < call.depth.width; x += call.parts_across) {
      const Spot left_way = {0, 0, x * call.left.inner.across};
      const Spot right_way = {0, 0, x * call.right.inner.across};
      sum = fma(ELEMENT(float, left, index_of(call.left, moved(left_line, left_way))),
                element_at(BYTES(right), call.right, moved(right_line, right_way)), sum);
    }
  }
  const Spot spot = moved(row_spot(call.result, group, row), way_to_point(call.columns, call.result.inner, column));
  ELEMENT(float, result, part * call.part_step + index_of(call.result, spot)) = sum;
}

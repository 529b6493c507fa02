#pragma once

// Each part of a convolution is a matrix product for each group. Its rows are channels, and its columns and its depth
// each count the points of a grid: the places or pixels of all images, or the taps of all channels.

#include "backends/gpu/calls/matmul.h"

namespace treadle::gpu {

/// Points are counted in row-major order.
struct PointGrid {
  i64 planes;
  i32 height;
  i32 width;
};

/// How far in a tensor one step along each axis of a grid leads: in elements, in rows and in columns.
struct GridPace {
  i64 plane;
  i32 down;
  i32 across;
};

/// A tensor of planes, as a matrix for each group. What lies outside its plane is zero.
struct GridMatrix {
  i64 group_step;
  /// Of a factor, its rows or columns and then the depth. Of the result, its rows and then its columns.
  GridPace outer;
  GridPace inner;
  /// Where the first point of both lies.
  i32 top;
  i32 left;
  i32 height;
  i32 width;
};

struct ConvolutionCall {
  ProductTiling tiling;
  PointGrid columns;
  PointGrid depth;
  GridMatrix left;
  GridMatrix right;
  GridMatrix result;
  i64 groups;
  /// The elements between two parts of the result.
  i64 part_step;
  /// Without tiles, so many neighbouring parts share each row of the depth's grid.
  i32 parts_across;
  /// Whether the right factor's neighbours in memory are neighbours along the depth.
  i32 is_right_along_depth;
};

}  // namespace treadle::gpu

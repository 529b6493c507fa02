#pragma once

#include "backends/gpu/calls/view.h"

namespace treadle::gpu {

/// A group computes a square tile of a product, from so much of the depth at a time.
enum { kProductTileSide = 64, kProductTileDepth = 16 };

/// The sizes of each of several products. Their sums are cut into `parts` of `depth_each` terms.
struct ProductTiling {
  i64 rows;
  i64 columns;
  i64 depth;
  i64 parts;
  i64 depth_each;
};

/// `parts` arrays of `count` f32, one after the other, add up to a dense result of `dtype`.
struct SumOfPartsCall {
  i64 count;
  i64 parts;
  i32 dtype;
};

/// The outer index of the left factor is its row, and that of the right factor its column.
struct MatmulFactor {
  /// A row for each matrix.
  View matrices;
  i64 outer_step;
  i64 depth_step;
};

struct MatmulCall {
  ProductTiling tiling;
  MatmulFactor left;
  MatmulFactor right;
  i32 dtype;
};

}  // namespace treadle::gpu

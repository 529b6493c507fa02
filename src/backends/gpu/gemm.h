#pragma once

#include <cstdint>
#include <optional>

#include "core/layout.h"

namespace treadle::gpu {

/// A batch of products in f32, in the form that a vendor's BLAS takes: [rows, depth] times [depth, columns]. The
/// results are dense. Distances are in elements.
struct Gemm {
  struct Factor {
    /// Whether it is stored column by column.
    bool by_column;
    /// From one row to the next, or from one column.
    int pitch;
    std::int64_t batch_stride;
  };

  int rows;
  int columns;
  int depth;
  int batches;
  Factor left;
  Factor right;
};

/// The product of matmul's operands, or nothing if a BLAS cannot take them as they lie.
std::optional<Gemm> gemm_of(const Layout& left, const Layout& right, const Layout& result);

}  // namespace treadle::gpu

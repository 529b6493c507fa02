#pragma once

#include "backends/gpu/calls/matmul.h"
#include "backends/gpu/recipe.h"
#include "core/layout.h"

namespace treadle::gpu {

/// Cuts long sums into parts where the tiles alone would not fill the device.
ProductTiling tiling_for(const Target& target, std::int64_t products, std::int64_t rows, std::int64_t columns,
                         std::int64_t depth);

/// One for each tile of each part.
std::int64_t groups_for(const ProductTiling& tiling, std::int64_t products);

/// Sums that a kernel makes in parts, each shaped like the dense result, and that are then added in order.
class PartialSums {
 public:
  PartialSums(Recipe& recipe, const Layout& result, std::int64_t parts);

  /// Where the kernel writes its parts, and as which type. A single part is the result itself.
  Operand destination(Operand result) const { return call_.parts == 1 ? result : scratch_; }
  DType dtype() const { return call_.parts == 1 ? static_cast<DType>(call_.dtype) : DType::f32; }

  /// The sum of no parts is zero.
  void write_total(Recipe& recipe, Operand result) const;

 private:
  SumOfPartsCall call_;
  Operand scratch_;
};

/// Products of factors that are neither packed nor in a block format, with a dense result that is not empty. However
/// often it is written, it takes scratch once.
class MatrixProduct {
 public:
  MatrixProduct(Recipe& recipe, const Layout& left, const Layout& right, const Layout& result);

  void write(Recipe& recipe, Operand left, Operand right, Operand result) const;

 private:
  MatmulCall call_;
  PartialSums sums_;
};

}  // namespace treadle::gpu

#pragma once

// The blocking of a float product, for matmul, convolutions and the gradients of linear.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/factor.h"

namespace treadle::cpu_backend {

/// So many products of [rows, depth] and [depth, columns].
struct ProductSizes {
  std::int64_t count;
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
};

/// Some results of one of the products: what one thread computes at a time.
struct ResultBlock {
  std::int64_t product;
  Interval rows;
  Interval columns;
};

/// f32 sums, `stride` apart from row to row.
struct BlockSums {
  float* first;
  std::int64_t stride;

  void clear(const ResultBlock& block) const {
    for (std::int64_t row = 0; row < block.rows.count; ++row)
      std::fill_n(first + row * stride, block.columns.count, 0.0F);
  }
};

/// Cuts products into blocks, and computes those. Each sum is one chain of multiply-adds, however they are cut.
class Multiplier {
 public:
  /// Blocks start at multiples of `column_unit`, a power of two.
  Multiplier(const Context& context, ScratchPlan& scratch, const ProductSizes& sizes, std::int64_t column_unit = 1);

  const ProductSizes& sizes() const { return sizes_; }

  /// Of the largest block.
  std::int64_t block_rows() const { return block_rows_; }
  std::int64_t block_columns() const { return block_columns_; }

  /// Calls visit(ResultBlock, thread) for each block, on several threads if there is work enough.
  template <class Visit>
  void for_each_block(const Visit& visit) const {
    const std::int64_t count = blocks();
    context_.for_each(ceil_divide(count, task_blocks_), [&](std::int64_t task, int thread) {
      const std::int64_t end = std::min(count, (task + 1) * task_blocks_);
      for (std::int64_t index = task * task_blocks_; index < end; ++index) visit(block(index), thread);
    });
  }

  /// Sets the block's sums, or with `resume` adds to them. Any rows and any depth will do, but no more columns than
  /// those of the largest block.
  void multiply(const Launch& launch, int thread, const Factor& left, const Factor& right, const ResultBlock& block,
                std::int64_t depth, BlockSums sums, bool resume = false) const;

 private:
  std::int64_t blocks() const;
  ResultBlock block(std::int64_t index) const;

  Context context_;
  ProductSizes sizes_;
  std::int64_t block_rows_;
  std::int64_t block_columns_;
  std::int64_t block_depth_;
  std::int64_t task_blocks_;
  // Each thread's own.
  ScratchPlan::Part<float> rows_;
  ScratchPlan::Part<float> panels_;
};

/// Where blocks are summed: in the result itself if its rows are f32 without gaps, or else in scratch.
class ProductResult {
 public:
  /// The rows of one product are evenly spaced.
  ProductResult(const Context& context, ScratchPlan& scratch, const Layout& layout, const Multiplier& multiplier);

  /// Calls compute(BlockSums), and stores the sums. The layout's rows are those of one product after another.
  template <class Compute>
  void write(const Launch& launch, int thread, const ResultBlock& block, const Compute& compute) const {
    std::byte* base = launch.outputs[0].host();
    Span span{block.product * product_rows_ + block.rows.first, block.columns.first, block.columns.count};
    float* sums = rows_.target(base, span, buffer_.in(launch, thread));
    compute(BlockSums{sums, direct_ ? rows_.layout().strides[-2] : span.count});
    if (direct_) return;
    for (std::int64_t row = 0; row < block.rows.count; ++row, ++span.row) {
      rows_.write(base, span, sums + row * span.count);
    }
  }

 private:
  Rows rows_;
  std::int64_t product_rows_;
  bool direct_;
  ScratchPlan::Part<float> buffer_;
};

}  // namespace treadle::cpu_backend

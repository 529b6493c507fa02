#include "backends/cpu/multiplier.h"

#include <array>

#include "backends/cpu/isa/matmul.h"
#include "backends/cpu/isa/product.h"

namespace treadle::cpu_backend {
namespace {

// The panels of a block take half of a small second-level cache, and are packed again for each block of rows.
constexpr std::int64_t kBlockDepth = 256;
constexpr std::int64_t kBlockColumns = 256;
constexpr std::int64_t kBlockRows = 44 * kTokenUnit;

// A shallow product is bound by writing its result, which goes fastest in long rows: its blocks are so much flatter.
constexpr std::int64_t kShallowDepth = 16;
constexpr std::int64_t kFlattening = 8;

/// The rows of the left factor that are read at a time.
constexpr std::int64_t kRowsAtOnce = 4 * kTokenUnit;

/// Multiply-adds that are worth waking a thread for.
constexpr std::int64_t kTaskWork = 128 << 10;

/// The size of `parts` parts in whole units, as equal as that allows.
std::int64_t part_size(std::int64_t size, std::int64_t parts, std::int64_t unit) {
  return std::max(unit, round_up(ceil_divide(size, std::max<std::int64_t>(parts, 1)), unit));
}

}  // namespace

Multiplier::Multiplier(const Context& context, ScratchPlan& scratch, const ProductSizes& sizes,
                       std::int64_t column_unit)
    : context_(context),
      sizes_(sizes),
      block_depth_(part_size(sizes.depth, ceil_divide(sizes.depth, kBlockDepth), 16)) {
  const std::int64_t unit = std::max(column_unit, context.isa->matmul->panel_width);
  const std::int64_t flattening = sizes.depth <= kShallowDepth ? kFlattening : 1;
  std::int64_t down = ceil_divide(sizes.rows, kBlockRows / flattening);
  std::int64_t across = ceil_divide(sizes.columns, kBlockColumns * flattening);
  std::int64_t work = 0;
  // Blocks are cut smaller for as long as they are few and do not go evenly among the threads.
  while (true) {
    block_rows_ = part_size(sizes.rows, down, kTokenUnit / 2);
    block_columns_ = part_size(sizes.columns, across, unit);
    work = block_rows_ * block_columns_ * std::clamp<std::int64_t>(sizes.depth, 16, 4 * kTaskWork);
    if (blocks() % context.threads == 0 || blocks() >= 6 * context.threads || work < 2 * kTaskWork) break;
    if (block_columns_ > unit && block_columns_ >= block_rows_ / 2) {
      ++across;
    } else if (block_rows_ > kTokenUnit) {
      ++down;
    } else {
      break;
    }
  }
  task_blocks_ = ceil_divide(kTaskWork, work);
  // Whatever is converted on its way to the panels passes through the room for the rows.
  rows_ = scratch.add<float>(Factor::buffer_floats(std::min(kRowsAtOnce, block_rows_), block_depth_, block_columns_),
                             context.threads);
  panels_ = scratch.add<float>(block_depth_ * block_columns_, context.threads);
}

std::int64_t Multiplier::blocks() const {
  return sizes_.count * ceil_divide(sizes_.rows, block_rows_) * ceil_divide(sizes_.columns, block_columns_);
}

ResultBlock Multiplier::block(std::int64_t index) const {
  const std::int64_t across = ceil_divide(sizes_.columns, block_columns_);
  const std::int64_t down = ceil_divide(sizes_.rows, block_rows_);
  return {index / across / down, part_of(sizes_.rows, index / across % down * block_rows_, block_rows_),
          part_of(sizes_.columns, index % across * block_columns_, block_columns_)};
}

void Multiplier::multiply(const Launch& launch, int thread, const Factor& left, const Factor& right,
                          const ResultBlock& block, std::int64_t depth, BlockSums sums, bool resume) const {
  if (depth == 0 && !resume) sums.clear(block);
  float* buffer = rows_.in(launch, thread);
  float* panels = panels_.in(launch, thread);
  const std::int64_t at_once = std::min(kRowsAtOnce, block_rows_);
  std::array<const float*, kRowsAtOnce> rows;
  for (std::int64_t done = 0; done < depth; done += block_depth_) {
    const Interval inner = part_of(depth, done, block_depth_);
    right.pack_panels(inner, block.columns, buffer, panels);
    for (std::int64_t top = 0; top < block.rows.count; top += at_once) {
      const std::int64_t count = std::min(at_once, block.rows.count - top);
      left.read_rows({block.rows.first + top, count}, inner, buffer, rows.data());
      context_.isa->matmul->multiply({.rows = rows.data(),
                                      .row_count = count,
                                      .panels = panels,
                                      .columns = block.columns.count,
                                      .depth = inner.count,
                                      .sums = sums.first + top * sums.stride,
                                      .sums_stride = sums.stride,
                                      .first = done == 0 && !resume});
    }
  }
}

ProductResult::ProductResult(const Context& context, ScratchPlan& scratch, const Layout& layout,
                             const Multiplier& multiplier)
    : rows_(context, layout),
      product_rows_(multiplier.sizes().rows),
      direct_(layout.dtype == DType::f32 && column_stride(layout) == 1),
      buffer_(scratch.add<float>(direct_ ? 0 : multiplier.block_rows() * multiplier.block_columns(), context.threads)) {
}

}  // namespace treadle::cpu_backend

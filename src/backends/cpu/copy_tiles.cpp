#include "backends/cpu/copy_tiles.h"

#include <functional>

#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {
namespace {

/// With its source and its scratch, a tile of f32 just fits a second-level cache of 512 kB.
constexpr std::int64_t kTileElements = 32 << 10;
/// A transposed tile is this many rows high, so that each side has runs of 512 bytes or more.
constexpr std::int64_t kTransposedRows = 128;

/// The axes that have more than one index, in the order of the destination's memory, and merged where both sides allow.
std::vector<CopyAxis> merged_axes(const Layout& source, const Layout& destination, bool has_live_rows, bool in_blocks) {
  std::vector<CopyAxis> axes;
  for (int axis = 0; axis < source.shape.rank(); ++axis) {
    const CopyAxis next{source.shape[axis], source.strides[axis], destination.strides[axis],
                        has_live_rows && axis == 0};
    if (next.size != 1 || next.is_live) axes.push_back(next);
  }
  // An axis of one index has strides that mean nothing, so it goes outermost.
  std::ranges::stable_sort(axes.begin(), axes.end() - (in_blocks ? 1 : 0), std::greater(),
                           [](const CopyAxis& axis) { return std::pair(axis.size == 1, axis.to); });

  std::vector<CopyAxis> merged;
  for (CopyAxis axis : axes) {
    if (!merged.empty() && !merged.back().is_live && !axis.is_live && merged.back().from == axis.from * axis.size &&
        merged.back().to == axis.to * axis.size) {
      axis.size *= merged.back().size;
      merged.pop_back();
    }
    merged.push_back(axis);
  }
  if (merged.empty()) merged.emplace_back();
  if (merged.size() == 1) merged.insert(merged.begin(), CopyAxis{.from = 0, .to = 0});
  return merged;
}

}  // namespace

CopyTiles::CopyTiles(const Layout& source, const Layout& destination, bool has_live_rows)
    : first_size_(source.shape.rank() == 0 ? 1 : source.shape[0]) {
  const bool in_blocks = is_quantized(source.dtype) || is_quantized(destination.dtype);
  axes_ = merged_axes(source, destination, has_live_rows, in_blocks);

  const auto last = axes_.end() - 1;
  auto densest = last;
  for (auto axis = axes_.begin(); axis != last; ++axis) {
    if (axis->size > 1 && axis->from > 0 && axis->from < densest->from) densest = axis;
  }
  transposes_ = densest != last;
  if (transposes_) std::rotate(densest, densest + 1, last);

  const std::int64_t height = std::max<std::int64_t>(rows().size, 1);
  const std::int64_t width = std::max<std::int64_t>(columns().size, 1);
  const std::int64_t least_rows = transposes_ ? std::min(height, kTransposedRows) : 1;
  tile_columns_ = std::min(width, round_up(kTileElements / least_rows, in_blocks ? kPiece : 64));
  tile_rows_ = std::min(height, round_up(ceil_divide(kTileElements, tile_columns_), transposes_ ? 16 : 1));
  task_tiles_ = ceil_divide(kTileElements, tile_rows_ * tile_columns_);
}

std::int64_t CopyTiles::step(std::size_t axis) const {
  if (axis + 2 < axes_.size()) return 1;
  return axis + 2 == axes_.size() ? tile_rows_ : tile_columns_;
}

std::int64_t CopyTiles::count(std::int64_t live) const {
  std::int64_t tiles = 1;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    tiles *= ceil_divide(axes_[axis].is_live ? live : axes_[axis].size, step(axis));
  }
  return tiles;
}

CopyTile CopyTiles::tile(std::int64_t number, std::int64_t live) const {
  CopyTile tile;
  for (std::size_t axis = axes_.size(); axis-- > 0;) {
    const std::int64_t size = axes_[axis].is_live ? live : axes_[axis].size;
    const std::int64_t places = ceil_divide(size, step(axis));
    const std::int64_t first = number % places * step(axis);
    number /= places;
    tile.from += first * axes_[axis].from;
    tile.to += first * axes_[axis].to;
    if (axis + 1 == axes_.size()) tile.columns = std::min(tile_columns_, size - first);
    if (axis + 2 == axes_.size()) tile.rows = std::min(tile_rows_, size - first);
  }
  return tile;
}

}  // namespace treadle::cpu_backend

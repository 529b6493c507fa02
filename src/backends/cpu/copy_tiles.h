#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backends/cpu/context.h"

namespace treadle::cpu_backend {

/// An axis of a copy, with the strides of both sides in elements.
struct CopyAxis {
  std::int64_t size = 1;
  std::int64_t from = 1;
  std::int64_t to = 1;
  /// Whether the launch's count of live rows limits it.
  bool is_live = false;
};

struct CopyTile {
  /// Where it starts on each side, in elements.
  std::int64_t from = 0;
  std::int64_t to = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};

/// Cuts a copy of any layouts into tiles of two axes, over which both sides use their cache lines whole. The columns
/// run along the destination's memory, unless a side is in a block format: they are then whole blocks of the last axis.
class CopyTiles {
 public:
  CopyTiles(const Layout& source, const Layout& destination, bool has_live_rows);

  const CopyAxis& rows() const { return axes_[axes_.size() - 2]; }
  const CopyAxis& columns() const { return axes_.back(); }
  std::int64_t tile_rows() const { return tile_rows_; }
  std::int64_t tile_columns() const { return tile_columns_; }

  /// Whether the source's memory runs along the rows' axis instead.
  bool transposes() const { return transposes_; }

  /// Calls visit(CopyTile, thread) for each tile, on several threads if there are enough.
  template <class Visit>
  void for_each(const Context& context, const Launch& launch, const Visit& visit) const {
    const std::int64_t live = live_count(launch, first_size_);
    const std::int64_t tiles = count(live);
    context.for_each(ceil_divide(tiles, task_tiles_), [&](std::int64_t task, int thread) {
      for (std::int64_t number = task * task_tiles_; number < std::min(tiles, (task + 1) * task_tiles_); ++number) {
        visit(tile(number, live), thread);
      }
    });
  }

 private:
  /// How many indices of an axis a tile takes.
  std::int64_t step(std::size_t axis) const;
  std::int64_t count(std::int64_t live) const;
  CopyTile tile(std::int64_t number, std::int64_t live) const;

  /// Outermost first, and at least two.
  std::vector<CopyAxis> axes_;
  std::int64_t first_size_;
  bool transposes_ = false;
  std::int64_t tile_rows_;
  std::int64_t tile_columns_;
  std::int64_t task_tiles_;
};

}  // namespace treadle::cpu_backend

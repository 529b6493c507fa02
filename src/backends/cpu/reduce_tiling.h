#pragma once

#include <cstdint>

#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {

/// Lines are cut at multiples of this, whatever their strides and the threads.
inline constexpr std::int64_t kReducedBlock = 1024;

/// A reduction's input as [groups, width, length]: lines of `length` elements, with the `width` that lie closest in
/// memory side by side. A tile is one block of a strip of neighbouring lines.
struct ReduceTiling {
  /// Row group * width + i is line i of a group.
  Rows lines;
  /// Row group * length + i is element i of each line of a group.
  Rows crosswise;
  /// A row for each group.
  Rows results;
  std::int64_t width;
  std::int64_t length;
  /// At least one, even of an empty line.
  std::int64_t blocks;
  /// The most lines of a tile.
  std::int64_t strip;
  /// Whether vectors lie across the lines, and not along them.
  bool is_crosswise;
};

ReduceTiling tile_reduction(const Context& context, const NodeSpec& spec);

}  // namespace treadle::cpu_backend

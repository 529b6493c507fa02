#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

/// Answers overlap() for a whole set of tensors at once, in logarithmic time: a training step has thousands of
/// operands.
class Overlaps {
 public:
  /// Empty, with room for so many tensors.
  explicit Overlaps(std::size_t capacity = 0);

  /// Replaces the set. Allocates nothing if there is room.
  void assign(std::span<const Tensor> tensors);

  /// How many of the set may share a byte with `tensor`, which counts itself if it is one of them.
  std::int64_t count(const Tensor& tensor) const;

 private:
  /// A byte: its buffer and its offset, or 0 and its address if the host has one, since buffers can share those.
  using Point = std::pair<std::uintptr_t, std::uintptr_t>;

  static Point point(const Tensor& tensor, std::int64_t offset);

  // Each is sorted on its own.
  std::vector<Point> starts_;
  std::vector<Point> ends_;
};

}  // namespace treadle

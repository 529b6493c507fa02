#pragma once

// The same elements in other places. These ops take any type, and a negative axis counts from the end. An axis, size
// or range that does not fit throws ShapeError.

#include <cstdint>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

// ---- Views ----
// A view shares its source's elements. That of a block format must keep the last axis in whole, contiguous blocks.

/// The same elements under another shape, in which one size may be -1. Copies only when no strides can express it.
Tensor reshape(const Tensor& x, const Shape& shape);

/// Axis i of the result is axis `axes[i]` of `x`.
Tensor permute(const Tensor& x, const Shape& axes);

/// Swaps two axes.
Tensor transpose(const Tensor& x, int first = -2, int second = -1);

/// Elements start, start + step, ... before `stop` along `axis`. Needs 0 <= start <= stop <= size and step >= 1.
Tensor slice(const Tensor& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1);

/// Repeats axes of size 1 and adds outer axes, by NumPy's rule. The result cannot be written to.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// Index `index` of `axis`, without that axis. A negative index counts from the end. Throws IndexError.
Tensor select(const Tensor& x, int axis, std::int64_t index);

/// Adds an axis of size 1, which becomes axis `axis` of the result.
Tensor unsqueeze(const Tensor& x, int axis);

/// Removes `axis`, whose size must be 1.
Tensor squeeze(const Tensor& x, int axis);

/// Consecutive slices of `axis`, whose `sizes` must add up to its own.
std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& sizes, int axis);

// ---- Copies ----
// Each result is contiguous and shares nothing. Along the last axis, a block format moves only in whole blocks.

/// Joins tensors of one type, which differ in no other axis, along `axis`.
Tensor concat(const std::vector<Tensor>& parts, int axis);

/// Joins tensors of one type and shape along a new axis.
Tensor stack(const std::vector<Tensor>& parts, int axis);

/// `x` repeated whole, `counts[i]` times along axis i, by the rule of numpy.tile.
Tensor tile(const Tensor& x, const Shape& counts);

/// Each index of `axis` repeated `count` times in a row, as by numpy.repeat.
Tensor repeat(const Tensor& x, std::int64_t count, int axis);

/// Moves each element `shift` places up `axis`, wrapping around.
Tensor roll(const Tensor& x, std::int64_t shift, int axis);

/// Reverses `axis`.
Tensor flip(const Tensor& x, int axis);

enum class Padding : std::uint8_t {
  constant,  ///< with one value
  reflect,   ///< mirrored about the first and last element, which are not repeated
  edge,      ///< with the first and last element
};

/// Lengthens `axis` by `before` and `after` elements. Neither may be negative, nor, to reflect, reach the axis's size.
Tensor pad(const Tensor& x, int axis, std::int64_t before, std::int64_t after, Padding padding = Padding::constant,
           double value = 0);

/// Keeps the elements [..., row, column] that have column <= row + `diagonal`, and puts `fill` in place of the others.
/// With a fill of -infinity, this masks scores causally. Not for block formats.
Tensor tril(const Tensor& x, std::int64_t diagonal = 0, double fill = 0);

/// The same for column >= row + `diagonal`.
Tensor triu(const Tensor& x, std::int64_t diagonal = 0, double fill = 0);

}  // namespace treadle

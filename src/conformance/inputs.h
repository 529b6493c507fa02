#pragma once

// Seeded operands. All are made on the reference device.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "conformance/random.h"
#include "treadle/tensor.h"

namespace treadle::conformance {

inline constexpr std::array kFloatTypes = {DType::f32, DType::f16, DType::bf16};

/// Fills all that must not be read. It makes a NaN in each float type and block scale, and -1 in each integer.
inline constexpr std::byte kPoison{0xff};

/// `values` in row-major order, converted to `dtype`.
Tensor encoded(std::span<const float> values, const Shape& shape, DType dtype);

/// A bell of floats around `mean`, with deviation `spread`.
Tensor floats(Random& random, const Shape& shape, DType dtype = DType::f32, double spread = 1, double mean = 0);

/// From `low` to `high`, both included. Neither may pass 2^24 in size.
Tensor integers(Random& random, const Shape& shape, std::int64_t low, std::int64_t high, DType dtype = DType::i32);

/// An i32 [1], as with_live_rows() takes it.
Tensor row_limit(std::int64_t rows);

/// A copy of contiguous `x` that holds poison from index `live` of axis 0 on.
Tensor with_poisoned_rows(const Tensor& x, std::int64_t live);

enum class View : std::uint8_t {
  dense,
  padded,      ///< inside a larger tensor, and not aligned for vectors
  stepped,     ///< every second element; every second row of a block format
  transposed,  ///< with the axes stored in reverse order; a block format keeps its last
  broadcast,   ///< index 0 of the first axis, repeated
  splat,       ///< index 0 of the last axis, repeated; not for block formats
};

inline constexpr std::array kWritableViews = {View::dense, View::padded, View::stepped, View::transposed};
inline constexpr std::array kViews = {View::dense,      View::padded,    View::stepped,
                                      View::transposed, View::broadcast, View::splat};

std::string_view name(View view);

/// The elements of `x` laid out as `view` says, with poison in the gaps.
Tensor viewed(const Tensor& x, View view);

}  // namespace treadle::conformance

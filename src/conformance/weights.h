#pragma once

// Seeded operands for products: weights in every format, and activations that put 8-bit arithmetic to the test.

#include <cstdint>
#include <vector>

#include "conformance/random.h"
#include "treadle/tensor.h"

namespace treadle::conformance {

/// The activations that share a scale where a back end rounds them to 8 bits.
inline constexpr std::int64_t kActivationBlock = 32;

/// The floats, i8 and the block formats.
std::vector<DType> weight_types();

/// Weights below about 2 in size, or any i8. Blocks are random bytes under sane scales, so every code occurs and no
/// encoder is needed. Every seventh row has scales that are subnormal in f16.
Tensor weights(Random& random, const Shape& shape, DType dtype);

/// Rows of i8 or a block format in which every code is at an end of its range, so that integer sums are at their
/// largest.
Tensor extreme_weights(Random& random, const Shape& shape, DType dtype);

/// Activations that lose nothing when rounded to 8 bits: each block is zero, or a power of two times integers that
/// reach 127.
Tensor exact_activations(Random& random, const Shape& shape, DType dtype = DType::f32);

/// Exact activations whose codes are all 127 in one row, all -127 in the next, and of either sign in the third.
Tensor extreme_activations(Random& random, const Shape& shape, DType dtype = DType::f32);

}  // namespace treadle::conformance

#pragma once

// New tensors.

#include <cstdint>

#include "treadle/tensor.h"

namespace treadle {

/// Every element is `value`, converted as by copy(). Throws TypeError for a block format.
Tensor full(const Shape& shape, double value, DType dtype = DType::f32, Device& device = cpu());
Tensor zeros(const Shape& shape, DType dtype = DType::f32, Device& device = cpu());
Tensor ones(const Shape& shape, DType dtype = DType::f32, Device& device = cpu());

/// With the shape, type and device of `x`.
Tensor full_like(const Tensor& x, double value);
Tensor zeros_like(const Tensor& x);

/// start, start + step, ... before `stop`: ceil((stop - start) / step) elements, or none, computed in float64.
/// Throws ValueError if the step is 0 or an argument is not finite, or if an integer type does not hold each element.
Tensor arange(double start, double stop, double step = 1, DType dtype = DType::f32, Device& device = cpu());

// ---- Seeded random tensors ----
// An element depends only on the seed and its place in row-major order, so a compiled program repeats its draw.
// The generator is Threefry-2x32 with 20 rounds.

/// f32, evenly spread over [0, 1) in steps of 2^-24, with the same bits on every device.
Tensor random_uniform(const Shape& shape, std::uint64_t seed, Device& device = cpu());

/// f32, normally distributed with mean 0 and deviation 1, and unrelated to the uniform draw of its seed.
Tensor random_normal(const Shape& shape, std::uint64_t seed, Device& device = cpu());

}  // namespace treadle

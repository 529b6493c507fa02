#pragma once

#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <ostream>
#include <span>
#include <vector>

#include "conformance/elements.h"
#include "conformance/inputs.h"
#include "treadle/ops.h"

namespace treadle {

inline void PrintTo(const Shape& shape, std::ostream* out) { *out << to_string(shape); }

}  // namespace treadle

namespace treadle::test {

using Floats = std::vector<float>;
using Tensors = std::span<const Tensor>;
using conformance::reference;

/// f32 0, 1, 2, ... in row-major order.
inline Tensor counting(const Shape& shape, Device& device = cpu()) {
  Floats values(shape.count());
  std::iota(values.begin(), values.end(), 0.0F);
  return from_values(values, shape, device);
}

inline Tensor filled(const Shape& shape, float value, Device& device = cpu()) {
  return from_values(Floats(shape.count(), value), shape, device);
}

inline Tensor vector_of(const Floats& values, Device& device = cpu()) {
  return from_values(values, {std::ssize(values)}, device);
}

inline Tensor indices(const std::vector<std::int32_t>& values, Device& device = cpu()) {
  return from_values(values, {std::ssize(values)}, device);
}

/// Seeded f32 values with mean 0.
inline Tensor noise(const Shape& shape, std::uint64_t seed, Device& device = cpu(), double spread = 1) {
  conformance::Random random(seed);
  return conformance::replica(conformance::floats(random, shape, DType::f32, spread), device);
}

inline bool same_bits(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && conformance::bytes_of(a) == conformance::bytes_of(b);
}

}  // namespace treadle::test

#pragma once

// What the cases of matrix products and convolutions have in common.

#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "conformance/case.h"

namespace treadle::conformance {

/// The absolute values of a tensor of any type, packed or not, as f32.
inline Tensor magnitudes_of(const Tensor& x) {
  std::vector<float> values = to_floats(x);
  for (float& value : values) value = std::abs(value);
  return from_values(values, x.shape(), x.device());
}

/// Adds a case whose results are sums of at most `terms` products of its operands. In any order of summing, a term
/// goes through at most that many roundings. Operands of i32 and i64 are indices.
inline void add_sums_of_products(Cases& cases, std::string op, std::string params, Draw draw,
                                 const TensorFunction& function, std::int64_t terms) {
  const auto magnitudes = [function](std::span<const Tensor> operands) {
    std::vector<Tensor> sizes;
    for (const Tensor& operand : operands) {
      const bool holds_indices = operand.dtype() == DType::i32 || operand.dtype() == DType::i64;
      sizes.push_back(holds_indices ? operand : magnitudes_of(operand));
    }
    return function(sizes);
  };
  add_rounded(cases, std::move(op), std::move(params), std::move(draw), function, magnitudes,
              static_cast<double>(terms + 2));
}

}  // namespace treadle::conformance

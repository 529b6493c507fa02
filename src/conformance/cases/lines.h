#pragma once

// Operands of the ops that work along an axis.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "conformance/case.h"
#include "conformance/elements.h"
#include "conformance/inputs.h"
#include "core/tensor_data.h"

namespace treadle::conformance {

enum class LineData : std::uint8_t {
  plain,
  tied,     ///< a few whole numbers, and zeros of both signs
  masked,   ///< half are minus infinity, and so is the first quarter of the tensor
  special,  ///< about one NaN or infinity to a line
};

struct Lines {
  Shape shape = {3, 5, 37};
  int axis = -1;
  DType dtype = DType::f32;
  View view = View::dense;
  LineData data = LineData::plain;
  double mean = 0.5;
  double spread = 1;

  std::int64_t length() const { return shape[axis]; }

  std::string params() const {
    constexpr std::array kNames = {"plain", "tied", "masked", "special"};
    return fmt::format("dtype={},shape={},axis={},view={},data={},mean={},spread={}", name(dtype), text(shape), axis,
                       name(view), kNames.at(static_cast<std::size_t>(data)), mean, spread);
  }

  Tensor draw(Random& random) const {
    if (is_integer(dtype)) {
      const std::int64_t most = data == LineData::tied ? 3 : (dtype == DType::i8 ? 127 : 1 << 24);
      return viewed(integers(random, shape, -most, most, dtype), view);
    }
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    constexpr std::array kSpecial = {kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN()};
    const std::vector<double> drawn = values_of(floats(random, shape, dtype, spread, mean));
    std::vector<float> values(drawn.begin(), drawn.end());
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (data == LineData::tied) values[i] = std::round(values[i]);
      if (data == LineData::masked && (4 * i < values.size() || random.integer(0, 1) == 0)) values[i] = -kInfinity;
      if (data == LineData::special && random.integer(0, length()) == 0) values[i] = kSpecial.at(random.integer(0, 2));
    }
    return viewed(encoded(values, shape, dtype), view);
  }

  Draw operand() const {
    return [*this](Random& random) -> Operands { return {draw(random)}; };
  }
};

/// The most roundings that a term goes through in a reduction. A blocked or pairwise sum keeps to it at any length.
inline double sum_roundings(std::int64_t length) { return static_cast<double>(std::min<std::int64_t>(length, 48)); }

/// The same for the sums within a norm or a softmax.
inline double row_roundings(std::int64_t length) { return static_cast<double>(std::min<std::int64_t>(length, 80)); }

/// The relative error of a sum of exponentials, in roundings. A term's own is a few, and those of its distance from the
/// peak, which is at most log(length) on average.
inline double exponential_roundings(double of_sum, std::int64_t length) { return of_sum + 8 + std::log1p(length); }

/// Floats of which some rows are dead, and the count of the others.
inline Operands lines_with_dead_rows(Random& random, const Shape& shape) {
  const std::int64_t live = random.integer(1, shape[0] - 1);
  return {with_poisoned_rows(floats(random, shape), live), row_limit(live)};
}

/// Each element of `x` through `function`, as f32 on the reference, and 0 where that is not finite: for magnitudes.
template <class Function>
Tensor finite_map(const Tensor& x, const Function& function) {
  std::vector<float> results;
  for (const double value : values_of(x)) {
    const auto result = static_cast<float>(function(value));
    results.push_back(std::isfinite(result) ? result : 0);
  }
  return encoded(results, x.shape(), DType::f32);
}

inline Tensor finite_sizes(const Tensor& x) {
  return finite_map(x, [](double value) { return std::abs(value); });
}

/// Adds a case for `perf` whose inputs are f32 of one shape.
inline void add_timed_lines(Cases& cases, std::string op, const Shape& shape, int axis, const TensorFunction& function,
                            std::size_t inputs = 1) {
  const auto draw = [=](Random& random) {
    Operands operands;
    while (operands.size() < inputs) operands.emplace_back(floats(random, shape));
    return operands;
  };
  add_timed(cases, std::move(op), fmt::format("dtype=f32,shape={},axis={}", text(shape), axis), draw, function);
}

}  // namespace treadle::conformance

#include "conformance/bounded.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "conformance/elements.h"
#include "conformance/weights.h"
#include "core/tensor_data.h"

namespace treadle::conformance {
namespace {

using Values = std::vector<double>;

/// A device may flush f32 results below this to zero.
constexpr double kSmallestNormal = std::numeric_limits<float>::min();

/// The distance between neighbouring values of a float type, at `size`.
double spacing(DType dtype, double size) {
  const int fraction_bits = dtype == DType::f32 ? 23 : (dtype == DType::f16 ? 10 : 7);
  const double floor = dtype == DType::f16 ? 0x1p-24 : kSmallestNormal;
  return std::isnormal(size) ? std::max(floor, std::ldexp(1.0, std::ilogb(size) - fraction_bits)) : floor;
}

Values broadcast(const Values& values, const Shape& from, const Shape& to) {
  if (from == to) return values;
  Values result(to.count());
  for (std::int64_t i = 0; i < std::ssize(result); ++i) {
    std::int64_t source = 0;
    std::int64_t stride = 1;
    std::int64_t rest = i;
    for (int axis = -1; axis >= -from.rank(); --axis) {
      source += rest % to[axis] % from[axis] * stride;
      stride *= from[axis];
      rest /= to[axis];
    }
    result[i] = values[source];
  }
  return result;
}

struct Term {
  double size;
  double error;
};

/// An elementwise op whose error is rule(a, b). Where that is 0, IEEE 754 fixes the result, and nothing is allowed.
Bounded binary(const Tensor& result, const Bounded& a, const Bounded& b, double (*rule)(Term, Term)) {
  const auto terms = [&](const Bounded& x) {
    return std::pair(broadcast(values_of(x.value), x.value.shape(), result.shape()),
                     broadcast(x.error, x.value.shape(), result.shape()));
  };
  const auto [a_value, a_error] = terms(a);
  const auto [b_value, b_error] = terms(b);
  Values error(result.count());
  for (std::size_t i = 0; i < error.size(); ++i) {
    error[i] = rule({std::abs(a_value[i]), a_error[i]}, {std::abs(b_value[i]), b_error[i]});
  }
  Bounded bounded = rounded(result, error);
  for (std::size_t i = 0; i < error.size(); ++i) {
    if (error[i] == 0) bounded.error[i] = 0;
  }
  return bounded;
}

double sum_rule(Term a, Term b) { return a.error + b.error; }
double product_rule(Term a, Term b) { return a.error * b.size + b.error * a.size + a.error * b.error; }

/// Not every device divides with correct rounding; OpenCL allows 2.5 units in the last place.
double quotient_rule(Term a, Term b) {
  const double quotient = a.size / b.size;
  return (a.error + quotient * b.error) / std::max(b.size - b.error, 0.0) + 5 * kRoundoff * quotient;
}

double activation_error(Activation activation, double x, double y) {
  switch (activation) {
    case Activation::relu:
      return 0;
    case Activation::silu:  // exp magnifies the rounding of its argument, and may be clamped near its overflow.
      return (8 + 2 * std::abs(x)) * kRoundoff * std::abs(y) + std::abs(x) * 0x1p-120;
    case Activation::gelu:
    case Activation::gelu_tanh:  // 1 + erf and 1 + tanh cancel, so the error follows x and not the result.
      return 8 * kRoundoff * std::abs(x);
    case Activation::gelu_quick:  // As silu, but its argument is rounded too.
      return (8 + 4 * std::abs(x)) * kRoundoff * std::abs(y) + std::abs(x) * 0x1p-120;
    default:
      return 6 * kRoundoff * std::abs(y);
  }
}

/// Between x and any value within its error.
double steepest_slope(Activation activation, double x, double error) {
  if (activation == Activation::relu_squared) return 2 * (std::abs(x) + error);
  return activation == Activation::hardswish ? 1.5 : 1.13;
}

/// Both norms divide a row by its root mean square; layer_norm subtracts the mean first.
Bounded norm(const Tensor& result, const Bounded& x, float epsilon, bool centred) {
  const Values values = values_of(x.value);
  const std::int64_t width = result.size(-1);
  const auto count = static_cast<double>(width);
  Values error(values.size());
  for (std::int64_t start = 0; start < std::ssize(values); start += width) {
    double mean = 0;
    double mean_error = 0;
    for (std::int64_t i = start; centred && i < start + width; ++i) {
      mean += values[i] / count;
      mean_error += (x.error[i] + (count + 1) * kRoundoff * std::abs(values[i])) / count;
    }
    double variance = epsilon;
    double error_variance = 0;
    for (std::int64_t i = start; i < start + width; ++i) {
      variance += (values[i] - mean) * (values[i] - mean) / count;
      error_variance += (x.error[i] + mean_error) * (x.error[i] + mean_error) / count;
    }
    const double deviation = std::sqrt(variance);
    const double relative = (count / 2 + 8) * kRoundoff + std::sqrt(error_variance) / deviation;
    for (std::int64_t i = start; i < start + width; ++i) {
      error[i] = (x.error[i] + mean_error + relative * std::abs(values[i] - mean)) / deviation;
    }
  }
  return rounded(result, std::move(error));
}

/// Calls visit(start, end) for each block of activations, or of the weights that they meet.
template <class Visit>
void for_each_block(std::int64_t count, std::int64_t width, const Visit& visit) {
  for (std::int64_t start = 0; start < count;) {
    const std::int64_t end = start + std::min(kActivationBlock, width - start % width);
    visit(start, end);
    start = end;
  }
}

double largest_size(const Values& values, std::int64_t start, std::int64_t end) {
  double largest = 0;
  for (std::int64_t i = start; i < end; ++i) largest = std::max(largest, std::abs(values[i]));
  return largest;
}

/// Adds what rounding to 8 bits can cost: the distance to the nearest code, or half a step if the value is uncertain.
void add_code_rounding(const Values& x, std::int64_t width, Values& error) {
  for_each_block(std::ssize(x), width, [&](std::int64_t start, std::int64_t end) {
    const double doubt = largest_size(error, start, end);
    const double step = (largest_size(x, start, end) + doubt) / 127;
    for (std::int64_t i = start; step > 0 && i < end; ++i) {
      error[i] += doubt > 0 ? step / 2 : std::abs(x[i] - step * std::round(x[i] / step));
    }
  });
}

/// A block format builds a weight from a scale and an offset that may cancel, so its block's largest stands for it.
Values weight_sizes(const Tensor& weight) {
  Values sizes = values_of(weight);
  for (double& size : sizes) size = std::abs(size);
  if (!is_quantized(weight.dtype())) return sizes;
  for_each_block(std::ssize(sizes), weight.size(-1), [&](std::int64_t start, std::int64_t end) {
    std::fill(sizes.begin() + start, sizes.begin() + end, largest_size(sizes, start, end));
  });
  return sizes;
}

}  // namespace

Bounded exact(const Tensor& value) { return {value, Values(value.count())}; }

Bounded rounded(const Tensor& value, Values error) {
  const Values values = values_of(value);
  for (std::size_t i = 0; i < error.size(); ++i) error[i] += spacing(value.dtype(), std::abs(values[i]) + error[i]);
  return {value, std::move(error)};
}

Bounded with_live_rows(const Bounded& x, const Bounded& count) {
  return {with_live_rows(x.value, count.value), x.error};
}

Bounded operator+(const Bounded& a, const Bounded& b) { return binary(a.value + b.value, a, b, sum_rule); }
Bounded operator-(const Bounded& a, const Bounded& b) { return binary(a.value - b.value, a, b, sum_rule); }
Bounded operator*(const Bounded& a, const Bounded& b) { return binary(a.value * b.value, a, b, product_rule); }
Bounded operator/(const Bounded& a, const Bounded& b) { return binary(a.value / b.value, a, b, quotient_rule); }

Bounded activate(const Bounded& x, Activation activation) {
  const Tensor result = activate(x.value, activation);
  const Values inputs = values_of(x.value);
  const Values outputs = values_of(result);
  Values error(inputs.size());
  for (std::size_t i = 0; i < error.size(); ++i) {
    error[i] = steepest_slope(activation, inputs[i], x.error[i]) * x.error[i] +
               activation_error(activation, inputs[i], outputs[i]);
  }
  return rounded(result, std::move(error));
}

Bounded gated(const Bounded& gate, const Bounded& up, Activation activation) {
  return binary(gated(gate.value, up.value, activation), activate(gate, activation), up, product_rule);
}

Bounded rms_norm(const Bounded& x, float epsilon) { return norm(rms_norm(x.value, epsilon), x, epsilon, false); }
Bounded layer_norm(const Bounded& x, float epsilon) { return norm(layer_norm(x.value, epsilon), x, epsilon, true); }

Bounded linear(const Bounded& x, const Bounded& weight) {
  const Tensor result = linear(x.value, weight.value);
  const std::int64_t width = weight.value.size(1);
  const std::int64_t outputs = weight.value.size(0);
  const Values values = values_of(x.value);

  Values slack = x.error;
  if (!is_float(weight.value.dtype())) add_code_rounding(values, width, slack);
  // In any order of summing, a term goes through at most `width` roundings, and a few more for scales.
  const double relative = static_cast<double>(width + 8) * kRoundoff;
  for (std::size_t i = 0; i < slack.size(); ++i) slack[i] += relative * (std::abs(values[i]) + slack[i]);

  const Values sizes = weight_sizes(weight.value);
  Values error(result.count());
  for (std::int64_t i = 0; i < std::ssize(error); ++i) {
    const double* row = slack.data() + i / outputs * width;
    error[i] = std::transform_reduce(row, row + width, sizes.data() + i % outputs * width, 0.0);
  }
  return rounded(result, std::move(error));
}

}  // namespace treadle::conformance

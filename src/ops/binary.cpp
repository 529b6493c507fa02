#include "ops/binary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "ops/elementwise_rules.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

std::string_view verb(Arithmetic arithmetic) {
  constexpr std::array<std::string_view, 6> kVerbs{"add", "subtract", "multiply", "divide", "maximum", "minimum"};
  return kVerbs[static_cast<std::size_t>(arithmetic)];
}

void require_operand(Arithmetic arithmetic, std::string_view role, const Layout& operand) {
  if (arithmetic == Arithmetic::divide) require_float(verb(arithmetic), role, operand);
  require_unquantized(verb(arithmetic), role, operand);
}

double combine(Arithmetic arithmetic, double a, double b) {
  if (arithmetic == Arithmetic::add) return a + b;
  if (arithmetic == Arithmetic::subtract) return a - b;
  if (arithmetic == Arithmetic::multiply) return a * b;
  if (arithmetic == Arithmetic::divide) return a / b;
  if (std::isnan(b)) return b;
  return arithmetic == Arithmetic::maximum ? std::max(a, b) : std::min(a, b);
}

std::int64_t combine(Arithmetic arithmetic, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  if (arithmetic == Arithmetic::add) return static_cast<std::int64_t>(x + y);
  if (arithmetic == Arithmetic::subtract) return static_cast<std::int64_t>(x - y);
  if (arithmetic == Arithmetic::multiply) return static_cast<std::int64_t>(x * y);
  return arithmetic == Arithmetic::maximum ? std::max(a, b) : std::min(a, b);
}

/// The number stands in if there is no second input.
template <class Value>
void combine_rows(const BinaryWithNumber& op, HostViews inputs, const HostView& output) {
  for (std::int64_t row = 0; row < output.rows(); ++row) {
    std::vector<Value> a = read_values<Value>(inputs[0], row);
    std::vector<Value> b =
        inputs.size() > 1 ? read_values<Value>(inputs[1], row) : repeated_number<Value>(inputs[0], op.number);
    if (op.number_first) std::swap(a, b);
    for (std::size_t i = 0; i < a.size(); ++i) a[i] = combine(op.arithmetic, a[i], b[i]);
    write_values(output, row, a);
  }
}

void combine_all(const BinaryWithNumber& op, HostViews inputs, const HostView& output) {
  (is_float(output.dtype()) ? combine_rows<double> : combine_rows<std::int64_t>)(op, inputs, output);
}

/// The share of a maximum's or minimum's gradient that goes to `own`.
template <class Other>
Tensor chosen_share(Arithmetic arithmetic, const Tensor& gradient, const Tensor& own, const Other& other) {
  const Tensor loses = arithmetic == Arithmetic::maximum ? own < other : own > other;
  return where(loses, 0.0, where(equal(own, other), gradient * 0.5, gradient));
}

Tensor binary(Arithmetic arithmetic, const Tensor& a, const Tensor& b) {
  const Shape shape = common_shape(verb(arithmetic), a.shape(), b.shape());
  return apply(Binary{arithmetic}, {broadcast_to(a, shape), broadcast_to(b, shape)});
}

Tensor binary(Arithmetic arithmetic, const Tensor& a, double b) { return apply(BinaryWithNumber{arithmetic, b}, {a}); }

Tensor binary(Arithmetic arithmetic, double a, const Tensor& b) {
  return apply(BinaryWithNumber{arithmetic, a, true}, {b});
}

}  // namespace

Signature Binary::infer(Layouts inputs) const {
  require_operand(arithmetic, "the left operand", inputs[0]);
  require_alike(verb(arithmetic), "the right operand", inputs[1], inputs[0]);
  return elementwise_signature(inputs[0].dtype, inputs);
}

void Binary::reference(HostViews inputs, HostViews outputs) const { combine_all({arithmetic, 0}, inputs, outputs[0]); }

Gradients Binary::gradient(const GradientCall& call) const {
  const Tensor& g = call.gradient();
  if (arithmetic == Arithmetic::add) return {g, g};
  if (arithmetic == Arithmetic::subtract) return {g, call.wants(1) ? -g : Tensor()};
  if (arithmetic == Arithmetic::divide) {
    const Tensor quotient = g / call.input(1);
    return {quotient, call.wants(1) ? -(quotient * call.output()) : Tensor()};
  }
  Gradients gradients(2);
  for (const int own : {0, 1}) {
    if (!call.wants(own)) continue;
    const Tensor& other = call.input(1 - own);
    gradients[own] =
        arithmetic == Arithmetic::multiply ? g * other : chosen_share(arithmetic, g, call.input(own), other);
  }
  return gradients;
}

Signature BinaryWithNumber::infer(Layouts inputs) const {
  require_operand(arithmetic, "the tensor", inputs[0]);
  require_number(verb(arithmetic), inputs[0].dtype, number);
  return elementwise_signature(inputs[0].dtype, inputs);
}

void BinaryWithNumber::reference(HostViews inputs, HostViews outputs) const { combine_all(*this, inputs, outputs[0]); }

Gradients BinaryWithNumber::gradient(const GradientCall& call) const {
  const Tensor& g = call.gradient();
  if (arithmetic == Arithmetic::add || arithmetic == Arithmetic::subtract) return {number_first ? -g : g};
  if (arithmetic == Arithmetic::multiply) return {g * number};
  if (arithmetic == Arithmetic::divide) return {number_first ? -(g / call.input(0) * call.output()) : g / number};
  return {chosen_share(arithmetic, g, call.input(0), number)};
}

}  // namespace ops

using ops::Arithmetic;

Tensor operator+(const Tensor& a, const Tensor& b) { return ops::binary(Arithmetic::add, a, b); }
Tensor operator-(const Tensor& a, const Tensor& b) { return ops::binary(Arithmetic::subtract, a, b); }
Tensor operator*(const Tensor& a, const Tensor& b) { return ops::binary(Arithmetic::multiply, a, b); }
Tensor operator/(const Tensor& a, const Tensor& b) { return ops::binary(Arithmetic::divide, a, b); }
Tensor maximum(const Tensor& a, const Tensor& b) { return ops::binary(Arithmetic::maximum, a, b); }
Tensor minimum(const Tensor& a, const Tensor& b) { return ops::binary(Arithmetic::minimum, a, b); }

Tensor operator+(const Tensor& a, double b) { return ops::binary(Arithmetic::add, a, b); }
Tensor operator-(const Tensor& a, double b) { return ops::binary(Arithmetic::subtract, a, b); }
Tensor operator*(const Tensor& a, double b) { return ops::binary(Arithmetic::multiply, a, b); }
Tensor operator/(const Tensor& a, double b) { return ops::binary(Arithmetic::divide, a, b); }
Tensor maximum(const Tensor& a, double b) { return ops::binary(Arithmetic::maximum, a, b); }
Tensor minimum(const Tensor& a, double b) { return ops::binary(Arithmetic::minimum, a, b); }

Tensor operator+(double a, const Tensor& b) { return b + a; }
Tensor operator-(double a, const Tensor& b) { return ops::binary(Arithmetic::subtract, a, b); }
Tensor operator*(double a, const Tensor& b) { return b * a; }
Tensor operator/(double a, const Tensor& b) { return ops::binary(Arithmetic::divide, a, b); }

Tensor operator-(const Tensor& x) {
  ops::require_unquantized("negate", "the input", x.data().layout);
  return x * -1.0;
}

}  // namespace treadle

#include "ops/unary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/apply.h"
#include "ops/checks.h"
#include "ops/elementwise_rules.h"
#include "treadle/ops/elementwise.h"

namespace treadle {
namespace {

using Kind = ops::UnaryFunction::Kind;

Tensor unary(Kind kind, const Tensor& x, double a = 0, double b = 0) {
  return apply(ops::Unary{{kind, static_cast<float>(a), static_cast<float>(b)}}, {x});
}

}  // namespace

namespace ops {
namespace {

std::string_view function_name(Kind kind) {
  constexpr std::array<std::string_view, 16> kNames{"abs", "sign",       "square", "sqrt",  "rsqrt", "exp",
                                                    "log", "sin",        "cos",    "floor", "ceil",  "round",
                                                    "pow", "leaky_relu", "clamp",  "scale"};
  return kNames[static_cast<std::size_t>(kind)];
}

double sign_of(double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x); }

double value_at(const UnaryFunction& function, double x) {
  const double a = function.a;
  const double b = function.b;
  // clang-format off
  switch (function.kind) {
    case Kind::abs: return std::abs(x);
    case Kind::sign: return sign_of(x);
    case Kind::square: return x * x;
    case Kind::sqrt: return std::sqrt(x);
    case Kind::rsqrt: return 1 / std::sqrt(x);
    case Kind::exp: return std::exp(x);
    case Kind::log: return std::log(x);
    case Kind::sin: return std::sin(x);
    case Kind::cos: return std::cos(x);
    case Kind::floor: return std::floor(x);
    case Kind::ceil: return std::ceil(x);
    case Kind::round: return std::nearbyint(x);
    case Kind::pow: return std::pow(x, a);
    case Kind::leaky_relu: return x > 0 ? x : x * a;
    case Kind::clamp: return std::clamp(x, a, b);
    case Kind::scale: break;
  }
  // clang-format on
  return static_cast<float>(x * a) + b;
}

double pulled_back(const UnaryFunction& function, double x, double g) {
  const double a = function.a;
  // clang-format off
  switch (function.kind) {
    case Kind::abs: return g * sign_of(x);
    case Kind::square: return g * 2 * x;
    case Kind::sqrt: return g / (2 * std::sqrt(x));
    case Kind::rsqrt: return -g / (2 * x * std::sqrt(x));
    case Kind::sin: return g * std::cos(x);
    case Kind::cos: return -g * std::sin(x);
    case Kind::pow: return g * a * std::pow(x, a - 1);
    case Kind::leaky_relu: return x > 0 ? g : g * a;
    case Kind::clamp: return x >= a && x <= function.b ? g : 0;
    default: fail<UnsupportedError>("{} has no backward op", function_name(function.kind));
  }
  // clang-format on
}

}  // namespace

Signature Unary::infer(Layouts inputs) const {
  require_float(function_name(function.kind), "the input", inputs[0]);
  return elementwise_signature(inputs[0].dtype, inputs);
}

void Unary::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    std::vector<double> values = inputs[0].read(row);
    for (double& value : values) value = value_at(function, value);
    outputs[0].write(row, values);
  }
}

Gradients Unary::gradient(const GradientCall& call) const {
  const Kind kind = function.kind;
  const bool is_flat = kind == Kind::sign || kind == Kind::floor || kind == Kind::ceil || kind == Kind::round ||
                       (kind == Kind::pow && function.a == 0);
  if (is_flat) return {};
  if (kind == Kind::exp) return {call.gradient() * call.output()};
  if (kind == Kind::log) return {call.gradient() / call.input(0)};
  if (kind == Kind::scale) return {call.gradient() * function.a};
  return {apply(UnaryBackward{function}, {call.input(0), call.gradient()})};
}

Signature UnaryBackward::infer(Layouts inputs) const {
  require_float(kName, "the input", inputs[0]);
  require_alike(kName, "the gradient", inputs[1], inputs[0]);
  return elementwise_signature(inputs[0].dtype, inputs);
}

void UnaryBackward::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    const std::vector<double> x = inputs[0].read(row);
    std::vector<double> gradient = inputs[1].read(row);
    for (std::size_t i = 0; i < x.size(); ++i) gradient[i] = pulled_back(function, x[i], gradient[i]);
    outputs[0].write(row, gradient);
  }
}

}  // namespace ops

Tensor clamp(const Tensor& x, double low, double high) {
  if (!(low <= high)) fail<ValueError>("clamp: there is no value from {} to {}", low, high);
  if (!is_integer(x.dtype())) return unary(Kind::clamp, x, low, high);

  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (low != -kInfinity) ops::require_number("clamp", x.dtype(), low);
  if (high != kInfinity) ops::require_number("clamp", x.dtype(), high);
  if (high == kInfinity) return low == -kInfinity ? x + 0.0 : maximum(x, low);
  return minimum(low == -kInfinity ? x : maximum(x, low), high);
}

Tensor abs(const Tensor& x) { return is_integer(x.dtype()) ? maximum(x, -x) : unary(Kind::abs, x); }
Tensor sign(const Tensor& x) { return is_integer(x.dtype()) ? clamp(x, -1, 1) : unary(Kind::sign, x); }
Tensor square(const Tensor& x) { return is_integer(x.dtype()) ? x * x : unary(Kind::square, x); }

Tensor pow(const Tensor& x, double exponent) {
  if (!(std::abs(exponent) <= 0x1p24)) fail<ValueError>("pow: the exponent {} is not within 2^24 of 0", exponent);
  return unary(exponent == 2 && is_float(x.dtype()) ? Kind::square : Kind::pow, x, exponent);
}

Tensor scale(const Tensor& x, double factor, double bias) { return unary(Kind::scale, x, factor, bias); }
Tensor sqrt(const Tensor& x) { return unary(Kind::sqrt, x); }
Tensor rsqrt(const Tensor& x) { return unary(Kind::rsqrt, x); }
Tensor exp(const Tensor& x) { return unary(Kind::exp, x); }
Tensor log(const Tensor& x) { return unary(Kind::log, x); }
Tensor sin(const Tensor& x) { return unary(Kind::sin, x); }
Tensor cos(const Tensor& x) { return unary(Kind::cos, x); }
Tensor floor(const Tensor& x) { return unary(Kind::floor, x); }
Tensor ceil(const Tensor& x) { return unary(Kind::ceil, x); }
Tensor round(const Tensor& x) { return unary(Kind::round, x); }
Tensor leaky_relu(const Tensor& x, double slope) { return unary(Kind::leaky_relu, x, slope); }

}  // namespace treadle

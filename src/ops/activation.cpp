#include "ops/activation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "ops/elementwise_rules.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

constexpr double kQuickFactor = 1.702;
constexpr double kCubicFactor = 0.044715;
constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double logistic_slope(double x) { return logistic(x) * logistic(-x); }
double normal_below(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double gelu_argument(double x) { return kRootOfTwoOverPi * (x + kCubicFactor * x * x * x); }
double ramp(double x) { return std::clamp((x + 3) / 6, 0.0, 1.0); }

double activated(Activation activation, double x) {
  // clang-format off
  switch (activation) {
    case Activation::relu: return x < 0 ? 0 : x;
    case Activation::silu: return x / (1 + std::exp(-x));
    case Activation::gelu: return x * normal_below(x);
    case Activation::gelu_tanh: return x * (1 + std::tanh(gelu_argument(x))) / 2;
    case Activation::gelu_quick: return x * logistic(kQuickFactor * x);
    case Activation::relu_squared: return x < 0 ? 0 : x * x;
    case Activation::elu: return x > 0 ? x : std::expm1(x);
    case Activation::hardsigmoid: return ramp(x);
    case Activation::hardswish: return x * ramp(x);
    case Activation::sigmoid: return logistic(x);
    case Activation::tanh: return std::tanh(x);
    case Activation::softplus: break;
  }
  // clang-format on
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

/// Where an activation is cut off, nothing passes, not even an infinite gradient.
double pulled_back(Activation activation, double input, double g) {
  // Past this every smooth slope is at its limit, which an infinite input would turn into NaN.
  const double x = std::clamp(input, -1e6, 1e6);
  const double inner = 2 * gelu_argument(x);
  const double inner_slope = 2 * kRootOfTwoOverPi * (1 + 3 * kCubicFactor * x * x);
  const double quick = kQuickFactor * x;
  // clang-format off
  switch (activation) {
    case Activation::relu: return x <= 0 ? 0 : g;
    case Activation::silu: return g * (logistic(x) + x * logistic_slope(x));
    case Activation::gelu: return g * (normal_below(x) + x * std::exp(-x * x / 2) * kRootOfTwoOverPi / 2);
    case Activation::gelu_tanh: return g * (logistic(inner) + x * inner_slope * logistic_slope(inner));
    case Activation::gelu_quick: return g * (logistic(quick) + quick * logistic_slope(quick));
    case Activation::relu_squared: return x <= 0 ? 0 : g * 2 * input;
    case Activation::elu: return x > 0 ? g : g * std::exp(x);
    case Activation::hardsigmoid: return std::abs(x) < 3 ? g / 6 : 0;
    case Activation::hardswish: return x <= -3 ? 0 : (x >= 3 ? g : g * (2 * x + 3) / 6);
    case Activation::sigmoid: return g * logistic_slope(x);
    case Activation::tanh: return g / (std::cosh(x) * std::cosh(x));
    case Activation::softplus: break;
  }
  // clang-format on
  return g * logistic(x);
}

/// The activation is rounded as activate() rounds it, since fusion turns that op and a product into a gate.
std::vector<double> gated_row(Activation activation, const std::vector<double>& gate, std::vector<double> up) {
  for (std::size_t i = 0; i < up.size(); ++i) up[i] *= static_cast<float>(activated(activation, gate[i]));
  return up;
}

}  // namespace

std::string_view activation_name(Activation activation) {
  constexpr std::array<std::string_view, 12> kNames{"relu",       "silu",         "gelu", "gelu_tanh",
                                                    "gelu_quick", "relu_squared", "elu",  "hardsigmoid",
                                                    "hardswish",  "sigmoid",      "tanh", "softplus"};
  const auto index = static_cast<std::size_t>(activation);
  if (index >= kNames.size()) fail<ValueError>("there is no activation number {}", index);
  return kNames[index];
}

Signature Activate::infer(Layouts inputs) const {
  require_float(activation_name(activation), "the input", inputs[0]);
  return elementwise_signature(inputs[0].dtype, inputs);
}

void Activate::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    std::vector<double> values = inputs[0].read(row);
    for (double& value : values) value = activated(activation, value);
    outputs[0].write(row, values);
  }
}

Gradients Activate::gradient(const GradientCall& call) const {
  return apply_all(ActivateBackward{activation}, {call.input(0), call.gradient()});
}

Signature Gated::infer(Layouts inputs) const {
  activation_name(activation);
  require_float(kName, "gate", inputs[0]);
  require_alike(kName, "up", inputs[1], inputs[0]);
  return elementwise_signature(inputs[0].dtype, inputs);
}

void Gated::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    outputs[0].write(row, gated_row(activation, inputs[0].read(row), inputs[1].read(row)));
  }
}

Gradients Gated::gradient(const GradientCall& call) const {
  if (!call.wants(0)) return {Tensor(), gated(call.input(0), call.gradient(), activation)};
  return apply_all(ActivateBackward{activation}, {call.input(0), call.gradient(), call.input(1)});
}

Signature ActivateBackward::infer(Layouts inputs) const {
  require_float(kName, "the input", inputs[0]);
  require_alike(kName, "the gradient", inputs[1], inputs[0]);
  require_alike(kName, "up", inputs.back(), inputs[0]);
  Signature signature = elementwise_signature(inputs[0].dtype, inputs);
  if (inputs.size() > 2) signature.results.push_back(Result::fresh(inputs[0].dtype, inputs[0].shape));
  return signature;
}

void ActivateBackward::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    const std::vector<double> x = inputs[0].read(row);
    std::vector<double> gradient = inputs[1].read(row);
    if (inputs.size() > 2) {
      outputs[1].write(row, gated_row(activation, x, gradient));
      const std::vector<double> up = inputs[2].read(row);
      for (std::size_t i = 0; i < x.size(); ++i) gradient[i] *= up[i];
    }
    for (std::size_t i = 0; i < x.size(); ++i) gradient[i] = pulled_back(activation, x[i], gradient[i]);
    outputs[0].write(row, gradient);
  }
}

}  // namespace ops

Tensor activate(const Tensor& x, Activation activation) { return apply(ops::Activate{activation}, {x}); }

Tensor tanh(const Tensor& x) { return activate(x, Activation::tanh); }
Tensor sigmoid(const Tensor& x) { return activate(x, Activation::sigmoid); }
Tensor softplus(const Tensor& x) { return activate(x, Activation::softplus); }

Tensor gated(const Tensor& gate, const Tensor& up, Activation activation) {
  return apply(ops::Gated{activation}, {gate, up});
}

Tensor gated(const Tensor& halves, Activation activation) {
  ops::require_float("gated", "the input", halves.data().layout);
  if (halves.rank() == 0 || halves.size(-1) % 2 != 0) {
    fail<ShapeError>("gated: the input {} has no last axis that can be halved", to_string(halves.shape()));
  }
  const std::int64_t half = halves.size(-1) / 2;
  return gated(slice(halves, -1, 0, half), slice(halves, -1, half, 2 * half), activation);
}

}  // namespace treadle

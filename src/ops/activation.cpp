#include "ops/activation.h"

#include <cmath>
#include <numbers>

#include "core/apply.h"
#include "ops/checks.h"

namespace treadle {
namespace ops {
namespace {

double activated(Activation activation, double x) {
  switch (activation) {
    case Activation::relu:
      return x < 0 ? 0 : x;
    case Activation::silu:
      return x / (1 + std::exp(-x));
    case Activation::gelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::gelu_tanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
  }
  fail<ValueError>("there is no activation number {}", static_cast<int>(activation));
}

}  // namespace

Signature Activate::infer(Layouts inputs) const {
  require_float(kName, "the input", inputs[0]);
  return {.results = {Result::fresh(inputs[0].dtype, inputs[0].shape)}, .row_wise = {0}};
}

void Activate::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    std::vector<double> values = inputs[0].read(row);
    for (double& value : values) value = activated(activation, value);
    outputs[0].write(row, values);
  }
}

Signature Gated::infer(Layouts inputs) const {
  require_float(kName, "gate", inputs[0]);
  require_dtype(kName, "up", inputs[1], inputs[0].dtype);
  require_shape(kName, "up", inputs[1], inputs[0].shape);
  return {.results = {Result::fresh(inputs[0].dtype, inputs[0].shape)}, .row_wise = {0, 1}};
}

void Gated::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    const std::vector<double> gate = inputs[0].read(row);
    std::vector<double> up = inputs[1].read(row);
    // Rounded as activate() rounds it, since fusion turns that op and a product into this one.
    for (std::size_t i = 0; i < up.size(); ++i) up[i] *= static_cast<float>(activated(activation, gate[i]));
    outputs[0].write(row, up);
  }
}

}  // namespace ops

Tensor activate(const Tensor& x, Activation activation) { return apply(ops::Activate{activation}, {x}); }

Tensor gated(const Tensor& gate, const Tensor& up, Activation activation) {
  return apply(ops::Gated{activation}, {gate, up});
}

}  // namespace treadle

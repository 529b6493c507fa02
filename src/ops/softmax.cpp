#include "ops/softmax.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/apply.h"
#include "ops/checks.h"
#include "ops/lines.h"
#include "treadle/ops/norm.h"

namespace treadle {
namespace ops {
namespace {

std::string_view name_of(const Softmax& op) { return op.logarithm ? "log_softmax" : "softmax"; }

Tensor along(const Softmax& op, const Tensor& x, int axis) {
  return with_axis_restored(apply(op, {rows_along(name_of(op), x, axis)}), axis);
}

}  // namespace

std::vector<double> log_probabilities(std::vector<double> logits) {
  const auto is_masked = [](double logit) { return logit == -std::numeric_limits<double>::infinity(); };
  if (std::ranges::all_of(logits, is_masked)) return logits;
  const double peak = std::ranges::max(logits);
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - peak);
  for (double& logit : logits) logit = logit - peak - std::log(total);
  return logits;
}

Signature Softmax::infer(Layouts inputs) const {
  const Layout& x = inputs[0];
  require_float(name_of(*this), "the input", x);
  return row_by_row({Result::fresh(x.dtype, x.shape)}, x);
}

void Softmax::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < inputs[0].rows(); ++row) {
    std::vector<double> results = log_probabilities(inputs[0].read(row));
    for (double& result : results) result = logarithm ? result : std::exp(result);
    outputs[0].write(row, results);
  }
}

Gradients Softmax::gradient(const GradientCall& call) const {
  return {apply(SoftmaxBackward{logarithm}, {call.output(), call.gradient()})};
}

Signature SoftmaxBackward::infer(Layouts inputs) const {
  require_shape(kName, "the gradient", inputs[1], inputs[0].shape);
  return {{Result::fresh(inputs[0].dtype, inputs[0].shape)}};
}

void SoftmaxBackward::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < inputs[0].rows(); ++row) {
    const std::vector<double> y = inputs[0].read(row);
    std::vector<double> gradient = inputs[1].read(row);
    const double total = logarithm ? std::accumulate(gradient.begin(), gradient.end(), 0.0)
                                   : std::inner_product(y.begin(), y.end(), gradient.begin(), 0.0);
    for (std::size_t i = 0; i < y.size(); ++i) {
      gradient[i] = logarithm ? gradient[i] - std::exp(y[i]) * total : y[i] * (gradient[i] - total);
    }
    outputs[0].write(row, gradient);
  }
}

}  // namespace ops

Tensor softmax(const Tensor& x, int axis) { return ops::along(ops::Softmax{false}, x, axis); }
Tensor log_softmax(const Tensor& x, int axis) { return ops::along(ops::Softmax{true}, x, axis); }

}  // namespace treadle

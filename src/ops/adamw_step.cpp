#include "ops/adamw_step.h"

#include <cmath>

#include "ops/checks.h"

namespace treadle::ops {

Signature AdamWStep::infer(Layouts inputs) const {
  require_float(kName, "the parameter", inputs[kParameter]);
  require_float(kName, "the gradient", inputs[kGradient]);
  require_shape(kName, "the gradient", inputs[kGradient], inputs[kParameter].shape);
  for (const Input moment : {kMean, kMeanSquare}) {
    require_dtype(kName, "a moment", inputs[moment], DType::f32);
    require_shape(kName, "a moment", inputs[moment], inputs[kParameter].shape);
  }
  for (const Input number : {kLearningRate, kSteps}) {
    require_dtype(kName, "the rate or the count", inputs[number], DType::f32);
    require_rank(kName, "the rate or the count", inputs[number], 0);
  }
  return {{Result::written(kParameter), Result::written(kMean), Result::written(kMeanSquare)}};
}

void AdamWStep::reference(HostViews inputs, HostViews outputs) const {
  const double rate = inputs[kLearningRate].read(0)[0];
  const double count = inputs[kSteps].read(0)[0];
  for (std::int64_t row = 0; row < inputs[kParameter].rows(); ++row) {
    const std::vector<double> g = inputs[kGradient].read(row);
    std::vector<double> x = inputs[kParameter].read(row);
    std::vector<double> m = inputs[kMean].read(row);
    std::vector<double> v = inputs[kMeanSquare].read(row);
    for (std::size_t i = 0; i < x.size(); ++i) {
      m[i] = beta1 * m[i] + (1 - beta1) * g[i];
      v[i] = beta2 * v[i] + (1 - beta2) * g[i] * g[i];
      const double deviation = std::sqrt(v[i] / (1 - std::pow(beta2, count)));
      x[i] -= rate * (weight_decay * x[i] + m[i] / (1 - std::pow(beta1, count)) / (deviation + epsilon));
    }
    outputs[kParameter].write(row, x);
    outputs[kMean].write(row, m);
    outputs[kMeanSquare].write(row, v);
  }
}

}  // namespace treadle::ops

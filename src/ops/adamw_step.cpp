#include "ops/adamw_step.h"

#include <cmath>

#include "ops/checks.h"

namespace treadle::ops {

Signature AdamWStep::infer(Layouts inputs) const {
  require_float(kName, "the parameter", inputs[parameter]);
  require_float(kName, "the gradient", inputs[gradient_in]);
  require_shape(kName, "the gradient", inputs[gradient_in], inputs[parameter].shape);
  for (const Input moment : {mean, mean_square}) {
    require_dtype(kName, "a moment", inputs[moment], DType::f32);
    require_shape(kName, "a moment", inputs[moment], inputs[parameter].shape);
  }
  for (const Input number : {learning_rate, steps}) {
    require_dtype(kName, "the rate or the count", inputs[number], DType::f32);
    require_rank(kName, "the rate or the count", inputs[number], 0);
  }
  return {{Result::written(parameter), Result::written(mean), Result::written(mean_square)}};
}

void AdamWStep::reference(HostViews inputs, HostViews outputs) const {
  const double rate = inputs[learning_rate].read(0)[0];
  const double count = inputs[steps].read(0)[0];
  for (std::int64_t row = 0; row < inputs[parameter].rows(); ++row) {
    const std::vector<double> g = inputs[gradient_in].read(row);
    std::vector<double> x = inputs[parameter].read(row);
    std::vector<double> m = inputs[mean].read(row);
    std::vector<double> v = inputs[mean_square].read(row);
    for (std::size_t i = 0; i < x.size(); ++i) {
      m[i] = beta1 * m[i] + (1 - beta1) * g[i];
      v[i] = beta2 * v[i] + (1 - beta2) * g[i] * g[i];
      const double deviation = std::sqrt(v[i] / (1 - std::pow(beta2, count)));
      x[i] -= rate * (weight_decay * x[i] + m[i] / (1 - std::pow(beta1, count)) / (deviation + epsilon));
    }
    outputs[parameter].write(row, x);
    outputs[mean].write(row, m);
    outputs[mean_square].write(row, v);
  }
}

}  // namespace treadle::ops

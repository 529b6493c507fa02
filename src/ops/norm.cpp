#include "ops/norm.h"

#include <cmath>
#include <numeric>

#include "core/apply.h"
#include "ops/checks.h"
#include "treadle/ops/norm.h"

namespace treadle {
namespace ops {

Signature Norm::infer(Layouts inputs) const {
  const std::string_view op = centered ? "layer_norm" : "rms_norm";
  const Layout& x = inputs[0];
  require_float(op, "the input", x);
  require_least_rank(op, "the input", x, 1);
  if (!std::isfinite(epsilon) || epsilon < 0) fail<ValueError>("{}: epsilon is {}, not 0 or more", op, epsilon);
  Signature signature{{Result::fresh(x.dtype, x.shape)}};
  if (x.shape.rank() > 1) signature.row_wise = {0};
  return signature;
}

void Norm::reference(HostViews inputs, HostViews outputs) const {
  const auto width = static_cast<double>(inputs[0].width());
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    std::vector<double> x = inputs[0].read(row);
    const double mean = centered ? std::accumulate(x.begin(), x.end(), 0.0) / width : 0.0;
    for (double& value : x) value -= mean;
    const double root = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / width + epsilon);
    for (double& value : x) value /= root;
    outputs[0].write(row, x);
  }
}

}  // namespace ops

Tensor rms_norm(const Tensor& x, float epsilon) { return apply(ops::Norm{false, epsilon}, {x}); }
Tensor layer_norm(const Tensor& x, float epsilon) { return apply(ops::Norm{true, epsilon}, {x}); }

}  // namespace treadle

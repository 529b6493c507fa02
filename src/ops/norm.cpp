#include "ops/norm.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "ops/lines.h"
#include "treadle/ops/norm.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

void require_normable(std::string_view op, const Layout& x, int rank, float epsilon) {
  require_float(op, "the input", x);
  require_least_rank(op, "the input", x, rank);
  if (!std::isfinite(epsilon) || epsilon < 0) fail<ValueError>("{}: epsilon is {}, not 0 or more", op, epsilon);
}

double mean_of(const std::vector<double>& x) {
  return std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(x.size());
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Returns what it has divided the row by.
double normalize(const Norm& norm, std::vector<double>& x) {
  const double mean = norm.kind == NormKind::layer ? mean_of(x) : 0.0;
  for (double& value : x) value -= mean;
  const double root = norm.kind == NormKind::l2 ? std::max<double>(std::sqrt(dot(x, x)), norm.epsilon)
                                                : std::sqrt(dot(x, x) / static_cast<double>(x.size()) + norm.epsilon);
  for (double& value : x) value /= root;
  return root;
}

}  // namespace

Signature Norm::infer(Layouts inputs) const {
  const Layout& x = inputs[0];
  constexpr std::array kNames = {"rms_norm", "layer_norm", "l2_norm"};
  require_normable(kNames.at(static_cast<std::size_t>(kind)), x, 1, epsilon);
  return row_by_row({Result::fresh(x.dtype, x.shape)}, x);
}

void Norm::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    std::vector<double> x = inputs[0].read(row);
    normalize(*this, x);
    outputs[0].write(row, x);
  }
}

Gradients Norm::gradient(const GradientCall& call) const {
  return {apply(NormBackward{*this}, {call.input(0), call.gradient()})};
}

Signature NormBackward::infer(Layouts inputs) const {
  require_shape(kName, "the gradient", inputs[1], inputs[0].shape);
  return {{Result::fresh(inputs[0].dtype, inputs[0].shape)}};
}

void NormBackward::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    std::vector<double> y = inputs[0].read(row);
    const bool is_floored = norm.kind == NormKind::l2 && std::sqrt(dot(y, y)) < norm.epsilon;
    const double root = normalize(norm, y);
    std::vector<double> gradient = inputs[1].read(row);
    const double through_mean = norm.kind == NormKind::layer ? mean_of(gradient) : 0.0;
    const double terms = norm.kind == NormKind::l2 ? 1 : static_cast<double>(y.size());
    const double through_root = is_floored ? 0 : dot(gradient, y) / terms;
    for (std::size_t i = 0; i < y.size(); ++i) gradient[i] = (gradient[i] - through_mean - y[i] * through_root) / root;
    outputs[0].write(row, gradient);
  }
}

}  // namespace ops

Tensor rms_norm(const Tensor& x, float epsilon) { return apply(ops::Norm{ops::NormKind::rms, epsilon}, {x}); }
Tensor layer_norm(const Tensor& x, float epsilon) { return apply(ops::Norm{ops::NormKind::layer, epsilon}, {x}); }
Tensor l2_norm(const Tensor& x, float epsilon) { return apply(ops::Norm{ops::NormKind::l2, epsilon}, {x}); }

Tensor group_norm(const Tensor& x, std::int64_t groups, float epsilon) {
  ops::require_normable("group_norm", x.data().layout, 2, epsilon);
  if (groups < 1 || x.size(1) % groups != 0) {
    fail<ShapeError>("group_norm: the {} channels of {} do not make {} groups", x.size(1), to_string(x.shape()),
                     groups);
  }
  const Tensor rows = x.count() == 0 ? x : reshape(x, {x.size(0), groups, -1});
  return reshape(layer_norm(rows, epsilon), x.shape());
}

}  // namespace treadle

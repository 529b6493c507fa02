#include "ops/reduce.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/apply.h"
#include "ops/checks.h"
#include "ops/lines.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/norm.h"
#include "treadle/ops/reduce.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

std::string_view name_of(Reduction reduction) {
  constexpr std::array kNames = {"sum", "mean", "max", "min", "argmax", "argmin", "logsumexp"};
  return kNames.at(static_cast<std::size_t>(reduction));
}

bool gives_index(Reduction reduction) { return reduction == Reduction::argmax || reduction == Reduction::argmin; }

bool picks_element(Reduction reduction) {
  return reduction == Reduction::max || reduction == Reduction::min || gives_index(reduction);
}

/// The first NaN, or else the first of the largest or smallest.
std::int64_t place_of_extreme(const std::vector<double>& x, bool largest) {
  auto found = std::ranges::find_if(x, [](double value) { return std::isnan(value); });
  if (found == x.end()) found = largest ? std::ranges::max_element(x) : std::ranges::min_element(x);
  return found - x.begin();
}

double log_of_summed_exponentials(const std::vector<double>& x) {
  const double peak = x.empty() ? -std::numeric_limits<double>::infinity() : x[place_of_extreme(x, true)];
  if (!std::isfinite(peak)) return peak;
  double total = 0;
  for (const double value : x) total += std::exp(value - peak);
  return peak + std::log(total);
}

double reduced(Reduction reduction, const std::vector<double>& x) {
  if (reduction == Reduction::logsumexp) return log_of_summed_exponentials(x);
  if (picks_element(reduction)) {
    const std::int64_t place = place_of_extreme(x, reduction == Reduction::max || reduction == Reduction::argmax);
    return gives_index(reduction) ? static_cast<double>(place) : x[place];
  }
  const double total = std::accumulate(x.begin(), x.end(), 0.0);
  return reduction == Reduction::mean ? total / static_cast<double>(x.size()) : total;
}

Tensor reduce_axis(Reduction reduction, const Tensor& x, int axis, bool keep_axis) {
  const Tensor lines = with_axis_last(name_of(reduction), x, axis);
  if (picks_element(reduction) && x.size(axis) == 0) {
    fail<ShapeError>("{}: axis {} of {} has no elements", name_of(reduction), axis, to_string(x.shape()));
  }
  if (gives_index(reduction)) require_indexable(name_of(reduction), x.shape(), axis);
  const Tensor result = apply(Reduce{reduction}, {lines});
  Shape kept = x.shape();
  kept[axis] = 1;
  return keep_axis ? reshape(result, kept) : result;
}

Tensor reduce_all(Reduction reduction, const Tensor& x) {
  if (picks_element(reduction) && x.count() == 0) {
    fail<ShapeError>("{}: {} has no elements", name_of(reduction), to_string(x.shape()));
  }
  const Tensor checked = x.rank() > 0 ? with_axis_last(name_of(reduction), x, -1) : x;
  return reduce_axis(reduction, reshape(checked, {x.count()}), 0, false);
}

}  // namespace

Signature Reduce::infer(Layouts inputs) const {
  const Layout& x = inputs[0];
  if (reduction == Reduction::mean || reduction == Reduction::logsumexp) {
    require_float(name_of(reduction), "the input", x);
  }
  const DType dtype = reduction == Reduction::sum && is_integer(x.dtype) ? DType::i64 : x.dtype;
  return row_by_row({Result::fresh(gives_index(reduction) ? DType::i32 : dtype, outer_axes(x.shape, 1))}, x);
}

void Reduce::reference(HostViews inputs, HostViews outputs) const {
  std::vector<double> results;
  for (std::int64_t row = 0; row < inputs[0].rows(); ++row) results.push_back(reduced(reduction, inputs[0].read(row)));
  write_in_order(outputs[0], results);
}

Gradients Reduce::gradient(const GradientCall& call) const {
  const Shape& shape = call.layout(0).shape;
  Shape kept = shape;
  kept[-1] = 1;
  const Tensor arrived = reshape(call.gradient(), kept);
  if (reduction == Reduction::sum) return {broadcast_to(arrived, shape)};
  if (reduction == Reduction::mean) return {broadcast_to(arrived / static_cast<double>(shape[-1]), shape)};
  if (reduction == Reduction::logsumexp) return {softmax(call.input(0)) * arrived};
  // Equal extremes share the gradient.
  const Tensor extremes = cast(equal(call.input(0), reshape(call.output(), kept)), DType::f32);
  return {extremes * (cast(arrived, DType::f32) / sum(extremes, -1, true))};
}

}  // namespace ops

using ops::Reduction;

Tensor sum(const Tensor& x) { return ops::reduce_all(Reduction::sum, x); }
Tensor mean(const Tensor& x) { return ops::reduce_all(Reduction::mean, x); }
Tensor max(const Tensor& x) { return ops::reduce_all(Reduction::max, x); }
Tensor min(const Tensor& x) { return ops::reduce_all(Reduction::min, x); }

Tensor sum(const Tensor& x, int axis, bool keep_axis) { return ops::reduce_axis(Reduction::sum, x, axis, keep_axis); }
Tensor mean(const Tensor& x, int axis, bool keep_axis) { return ops::reduce_axis(Reduction::mean, x, axis, keep_axis); }
Tensor max(const Tensor& x, int axis, bool keep_axis) { return ops::reduce_axis(Reduction::max, x, axis, keep_axis); }
Tensor min(const Tensor& x, int axis, bool keep_axis) { return ops::reduce_axis(Reduction::min, x, axis, keep_axis); }

Tensor argmax(const Tensor& x, int axis, bool keep_axis) {
  return ops::reduce_axis(Reduction::argmax, x, axis, keep_axis);
}

Tensor argmin(const Tensor& x, int axis, bool keep_axis) {
  return ops::reduce_axis(Reduction::argmin, x, axis, keep_axis);
}

Tensor logsumexp(const Tensor& x, int axis, bool keep_axis) {
  return ops::reduce_axis(Reduction::logsumexp, x, axis, keep_axis);
}

}  // namespace treadle

#include "ops/expert_linear.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "ops/linear.h"
#include "treadle/ops/data.h"
#include "treadle/ops/product.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

std::vector<std::int64_t> checked_ids(const HostView& ids, const Shape& experts) {
  const std::int64_t count = outer_axes(experts, 2).count();
  std::vector<std::int64_t> checked;
  for (const double id : ids.read_all()) {
    if (id < 0 || id >= static_cast<double>(count)) {
      fail<IndexError>("{}: expert {} is outside [0, {})", ExpertLinear::kName, id, count);
    }
    checked.push_back(static_cast<std::int64_t>(id));
  }
  return checked;
}

/// The outer axes of the result of batched_linear().
Shape grouped_axes(const Shape& x, const Shape& weight) {
  Shape outer = outer_axes(x.rank() >= weight.rank() ? x : weight, 2);
  for (int axis = -3; axis >= -x.rank() && axis >= -weight.rank(); --axis) {
    if (x[axis] != 1 && x[axis] != weight[axis] && (weight[axis] == 0 || x[axis] % weight[axis] != 0)) {
      fail<ShapeError>("linear: the outer axes of weight {} do not divide those of input {}", to_string(weight),
                       to_string(x));
    }
    outer[axis + 2] = x[axis] == 1 ? weight[axis] : x[axis];
  }
  return outer;
}

/// For each matrix of the result, which of the weight's it takes.
std::vector<std::int32_t> grouped_ids(const Shape& outer, const Shape& weight_outer) {
  if (weight_outer.count() > std::numeric_limits<std::int32_t>::max()) {
    fail<ShapeError>("linear: a weight with the outer axes {} has too many matrices", to_string(weight_outer));
  }
  std::vector<std::int32_t> ids(outer.count());
  for (std::int64_t index = 0; index < std::ssize(ids); ++index) {
    std::int64_t rest = index;
    std::int64_t stride = 1;
    for (int axis = -1; axis >= -weight_outer.rank(); --axis) {
      ids[index] += static_cast<std::int32_t>(rest % outer[axis] / (outer[axis] / weight_outer[axis]) * stride);
      rest /= outer[axis];
      stride *= weight_outer[axis];
    }
  }
  return ids;
}

}  // namespace

Signature ExpertLinear::infer(Layouts inputs) const {
  const Layout& x = inputs[0];
  const Layout& ids = inputs[2];
  require_linear_operands(kName, x, inputs[1]);
  require_indices(kName, "the ids", ids);
  require_shape(kName, "the input", x, {ids.shape[0], ids.shape[1], x.shape[-1]});
  const Shape shape{ids.shape[0], ids.shape[1], inputs[1].shape[-2]};
  return {.results = {Result::fresh(x.dtype, shape)}, .row_wise = {0, 2}, .packable = {1}};
}

void ExpertLinear::reference(HostViews inputs, HostViews outputs) const {
  const std::vector<std::int64_t> ids = checked_ids(inputs[2], inputs[1].shape());
  const std::vector<double> experts = inputs[1].read_all();
  std::vector<double> y(outputs[0].width());
  for (std::int64_t slot = 0; slot < std::ssize(ids); ++slot) {
    const std::vector<double> x = inputs[0].read(slot);
    for (std::int64_t out = 0; out < std::ssize(y); ++out) {
      const auto weights = experts.begin() + (ids[slot] * std::ssize(y) + out) * std::ssize(x);
      y[out] = std::inner_product(x.begin(), x.end(), weights, 0.0);
    }
    outputs[0].write(slot, y);
  }
}

Gradients ExpertLinear::gradient(const GradientCall& call) const {
  Gradients gradients(2);
  for (const int input : {0, 1}) {
    if (!call.wants(input)) continue;
    const ExpertLinearBackward op{input == 1, call.layout(input).dtype, call.layout(input).shape};
    gradients[input] = apply(op, {call.gradient(), call.input(1 - input), call.input(2)});
  }
  return gradients;
}

Signature ExpertLinearBackward::infer(Layouts inputs) const {
  const Shape& ids = inputs[2].shape;
  const Shape& x = for_experts ? inputs[1].shape : shape;
  const Shape& experts = for_experts ? shape : inputs[1].shape;
  require_shape(kName, "the input", {DType::f32, x}, {ids[0], ids[1], experts[-1]});
  require_shape(kName, "the gradient", inputs[0], {ids[0], ids[1], experts[-2]});
  return {.results = {Result::fresh(dtype, shape)}, .packable = {1}};
}

void ExpertLinearBackward::reference(HostViews inputs, HostViews outputs) const {
  const std::vector<std::int64_t> ids = checked_ids(inputs[2], for_experts ? shape : inputs[1].shape());
  const std::vector<double> other = inputs[1].read_all();
  const std::int64_t width = shape[-1];
  std::vector<std::vector<double>> sums(outputs[0].rows(), std::vector<double>(width));
  for (std::int64_t slot = 0; slot < std::ssize(ids); ++slot) {
    const std::vector<double> gradient = inputs[0].read(slot);
    for (std::int64_t out = 0; out < std::ssize(gradient); ++out) {
      const std::int64_t expert_row = ids[slot] * std::ssize(gradient) + out;
      const std::int64_t source = (for_experts ? slot : expert_row) * width;
      std::vector<double>& row = sums[for_experts ? expert_row : slot];
      for (std::int64_t i = 0; i < width; ++i) row[i] += gradient[out] * other[source + i];
    }
  }
  for (std::int64_t row = 0; row < std::ssize(sums); ++row) outputs[0].write(row, sums[row]);
}

Tensor batched_linear(const Tensor& x, const Tensor& weight) {
  require_linear_operands("linear", x.data().layout, weight.data().layout);
  require_least_rank("linear", "the input of a weight with outer axes", x.data().layout, 2);
  Shape shape = grouped_axes(x.shape(), weight.shape());
  const std::int64_t matrices = shape.count();
  const std::int64_t tokens = x.size(-2);
  const Tensor ids = from_values(grouped_ids(shape, outer_axes(weight.shape(), 2)), {matrices, 1}, x.device());
  shape.push_back(tokens);
  shape.push_back(x.size(-1));
  const Tensor slots = reshape(broadcast_to(x, shape), {matrices, tokens, x.size(-1)});
  shape[-1] = weight.size(-2);
  return reshape(apply(ExpertLinear{}, {slots, weight, broadcast_to(ids, {matrices, tokens})}), shape);
}

}  // namespace ops

Tensor expert_linear(const Tensor& x, const Tensor& experts, const Tensor& ids) {
  constexpr std::string_view kOp = ops::ExpertLinear::kName;
  ops::require_rank(kOp, "the experts", experts.data().layout, 3);
  ops::require_rank(kOp, "the ids", ids.data().layout, 2);
  if (x.rank() < 2 || x.rank() > 3 || x.size(0) != ids.size(0) || (x.rank() == 3 && x.size(1) != ids.size(1))) {
    fail<ShapeError>("{}: input {} is neither [tokens, in] nor [tokens, k, in] for ids {}", kOp, to_string(x.shape()),
                     to_string(ids.shape()));
  }
  const Tensor slots = x.rank() == 3 ? x : reshape(x, {x.size(0), 1, x.size(1)});
  return apply(ops::ExpertLinear{}, {broadcast_to(slots, {ids.size(0), ids.size(1), x.size(-1)}), experts, ids});
}

}  // namespace treadle

#include "ops/take_rows.h"

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "ops/indexed.h"
#include "ops/scatter.h"
#include "treadle/ops/index.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

Shape batched_indices(const Shape& table, const Shape& indices) {
  Shape shape = outer_axes(table, 2);
  shape.push_back(indices.rank() == 0 ? 1 : indices[-1]);
  return shape;
}

}  // namespace

Signature TakeRows::infer(Layouts inputs) const {
  const Layout& table = inputs[0];
  const Layout& indices = inputs[1];
  require_least_rank(kName, "the table", table, 2);
  require_indices(kName, "the indices", indices);
  if (table.shape.rank() > 2) {
    require_shape(kName, "the indices' shape", indices, batched_indices(table.shape, indices.shape));
  }
  Shape shape = indices.shape;
  shape.push_back(table.shape[-1]);
  return {.results = {Result::fresh(DType::f32, shape)}, .row_wise = {1}, .packable = {0}};
}

void TakeRows::reference(HostViews inputs, HostViews outputs) const {
  const HostView& table = inputs[0];
  const std::int64_t size = table.shape()[-2];
  std::int64_t row = 0;
  for (const double value : inputs[1].read_all()) {
    if (value < 0 || value >= static_cast<double>(size)) {
      fail<IndexError>("take_rows: index {} is outside [0, {})", value, size);
    }
    const std::int64_t batch = table.shape().rank() > 2 ? row / inputs[1].width() : 0;
    outputs[0].write(row++, table.read(batch * size + static_cast<std::int64_t>(value)));
  }
}

Gradients TakeRows::gradient(const GradientCall& call) const {
  const Layout& table = call.layout(0);
  const Tensor& indices = call.input(1);
  const int axis = table.shape.rank() - 2;
  if (axis > 0) return {sum_by_index(table, axis, unsqueeze(indices, -1), call.gradient())};
  const std::int64_t count = indices.count();
  return {sum_by_index(table, 0, reshape(indices, {count, 1}), reshape(call.gradient(), {count, table.shape[1]}))};
}

}  // namespace ops

Tensor take_rows(const Tensor& table, const Tensor& indices) {
  if (table.rank() <= 2) return apply(ops::TakeRows{}, {table, indices});
  ops::require_least_rank("take_rows", "the indices", indices.data().layout, 1);
  const Shape shape = ops::batched_indices(table.shape(), indices.shape());
  return apply(ops::TakeRows{}, {table, ops::stretched("take_rows", "the indices", indices, shape)});
}

}  // namespace treadle

#include "ops/scatter.h"

#include <algorithm>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "formats/format.h"
#include "ops/checks.h"
#include "ops/gather.h"
#include "ops/indexed.h"
#include "ops/sizes_around.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/index.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

/// A mask in the shape of `indices`: which of their writes no later one replaces. The axis has `size` places.
Tensor lasting_writes(const Scatter& op, const Tensor& indices, std::int64_t size) {
  Device& device = indices.device();
  Tensor turns = arange(0, static_cast<double>(indices.size(op.axis)), 1, DType::i64, device);
  while (turns.rank() < indices.rank() - op.axis) turns = unsqueeze(turns, -1);
  turns = broadcast_to(turns, indices.shape());
  const Tensor last_turns = zeros(with_size(indices.shape(), op.axis, size), DType::i64, device);
  return equal(apply(Gather{op.caller, op.axis}, {apply(op, {last_turns, indices, turns}), indices}), turns);
}

/// The shape of the values that scatter() or scatter_add() writes into `x`.
Shape scattered_shape(std::string_view caller, const Tensor& x, int axis, const Tensor& indices, const Tensor& values) {
  const Shape common = common_shape(caller, indices.shape(), values.shape());
  const int from_end = axis - x.rank();
  return with_size(x.shape(), axis, common.rank() >= -from_end ? common[from_end] : 1);
}

/// `values` ready to be written into a tensor of this type.
Tensor converted(std::string_view caller, const Tensor& values, const Shape& picked, DType dtype) {
  if (values.dtype() != dtype && format_of(dtype).encode == nullptr) {
    fail<UnsupportedError>("{}: {} can be read but not written, as it has no encoder", caller, name(dtype));
  }
  return cast(stretched(caller, "the values", values, picked), dtype);
}

}  // namespace

Signature Scatter::infer(Layouts inputs) const {
  const Layout& destination = inputs[0];
  const Layout& values = inputs[2];
  require_shape(caller, "the values' shape", values, picked_shape(caller, destination, axis, inputs[1]));
  if (adds) require_float(caller, "the input", destination);
  if (adds && picks_whole_rows(inputs[1].shape, axis)) {
    require_float(caller, "the values' type", values);
  } else {
    require_dtype(caller, "the values' type", values, destination.dtype);
    if (adds) require_dtype(caller, "the input", destination, DType::f32);
  }
  // No launch would get to see this.
  if (destination.shape[axis] == 0 && values.shape.count() > 0) {
    fail<IndexError>("{}: every index is outside axis {} of {}", caller, axis, to_string(destination.shape));
  }
  return {.results = {Result::written(0)}, .row_wise = axis == 0 ? std::vector{1, 2} : std::vector{0, 1, 2}};
}

void Scatter::reference(HostViews inputs, HostViews outputs) const {
  const HostView& destination = outputs[0];
  const std::vector<std::int64_t> places = picked_places(caller, destination, axis, inputs[1]);
  if (adds) {
    std::vector<double> sums = destination.read_all();
    const std::vector<double> values = inputs[2].read_all();
    for (std::size_t i = 0; i < places.size(); ++i) sums[places[i]] += values[i];
    for (std::int64_t row = 0; row < destination.rows(); ++row) {
      destination.write(row, std::span(sums).subspan(row * destination.width(), destination.width()));
    }
    return;
  }
  const std::int64_t unit = block_bytes(destination.dtype());
  std::vector<std::byte> bytes = read_all_stored(destination);
  const std::vector<std::byte> values = read_all_stored(inputs[2]);
  for (std::size_t i = 0; i < places.size(); ++i) std::copy_n(&values[i * unit], unit, &bytes[places[i] * unit]);
  write_all_stored(destination, bytes);
}

Gradients Scatter::gradient(const GradientCall& call) const {
  const Tensor& gradient = call.gradient();
  Gradients gradients(3);
  if (call.wants(0) && adds) gradients[0] = gradient;
  if (call.wants(0) && !adds) {
    const Tensor nothing = broadcast_to(zeros({}, gradient.dtype(), gradient.device()), call.layout(2).shape);
    gradients[0] = apply(*this, {clone(gradient), call.input(1), nothing});
  }
  if (call.wants(2)) {
    const Tensor picked = apply(Gather{caller, axis}, {gradient, call.input(1)});
    gradients[2] = adds ? picked : where(lasting_writes(*this, call.input(1), gradient.size(axis)), picked, 0);
  }
  return gradients;
}

Tensor sum_by_index(const Layout& source, int axis, const Tensor& indices, const Tensor& values) {
  const bool whole_rows = picks_whole_rows(indices.shape(), axis);
  const Tensor sums = zeros(source.shape, whole_rows ? source.dtype : DType::f32, values.device());
  return apply(Scatter{"scatter_add", axis, true}, {sums, indices, whole_rows ? values : cast(values, DType::f32)});
}

}  // namespace ops

Tensor scatter(const Tensor& x, int axis, const Tensor& indices, const Tensor& values) {
  const ops::Scatter op{"scatter", ops::checked_axis("scatter", x.shape(), axis), false};
  const Shape picked = ops::scattered_shape(op.caller, x, op.axis, indices, values);
  const Tensor places = ops::stretched_indices(op.caller, indices, picked, op.axis);
  ops::picked_shape(op.caller, x.data().layout, op.axis, places.data().layout);
  return apply(op, {clone(x), places, ops::converted(op.caller, values, picked, x.dtype())});
}

Tensor scatter_add(const Tensor& x, int axis, const Tensor& indices, const Tensor& values) {
  const ops::Scatter op{"scatter_add", ops::checked_axis("scatter_add", x.shape(), axis), true};
  ops::require_float(op.caller, "the input", x.data().layout);
  ops::require_float(op.caller, "the values' type", values.data().layout);
  const Shape picked = ops::scattered_shape(op.caller, x, op.axis, indices, values);
  const Tensor places = ops::stretched_indices(op.caller, indices, picked, op.axis);
  const bool whole_rows = ops::picks_whole_rows(places.shape(), op.axis);
  const Tensor sums = whole_rows || x.dtype() == DType::f32 ? clone(x) : cast(x, DType::f32);
  const Tensor terms = ops::stretched(op.caller, "the values", whole_rows ? values : cast(values, DType::f32), picked);
  return cast(apply(op, {sums, places, terms}), x.dtype());
}

Tensor put_rows(const Tensor& table, const Tensor& indices, const Tensor& rows) {
  const ops::Scatter op{"put_rows", table.rank() - 2, false};
  ops::require_least_rank(op.caller, "the table", table.data().layout, 2);
  ops::require_least_rank(op.caller, "the indices", indices.data().layout, 1);
  if (rows.rank() < 2 || rows.size(-2) != indices.size(-1) || rows.size(-1) != table.size(-1)) {
    fail<ShapeError>("put_rows: {} is not a row of {} for each of the indices {}", to_string(rows), to_string(table),
                     to_string(indices));
  }
  require_writable(op.caller, table);
  const auto apart = [&](const Tensor& operand) { return overlap(operand, table) ? clone(operand) : operand; };
  const Shape picked = ops::with_size(table.shape(), op.axis, indices.size(-1));
  const Tensor places = ops::stretched(op.caller, "the indices", apart(indices), ops::outer_axes(picked, 1));
  return apply(op, {table, unsqueeze(places, -1), apart(ops::converted(op.caller, rows, picked, table.dtype()))});
}

}  // namespace treadle

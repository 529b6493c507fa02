#include "ops/sort.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "core/apply.h"
#include "ops/checks.h"
#include "ops/lines.h"
#include "treadle/ops/create.h"
#include "treadle/ops/index.h"

namespace treadle {
namespace ops {
namespace {

bool is_less(double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

/// The values and the indices, with `axis` last.
std::vector<Tensor> sorted_rows(std::string_view op, const Tensor& x, int axis, Order order,
                                std::optional<std::int64_t> count = {}) {
  require_indexable(op, x.shape(), axis);
  if (count && (*count < 0 || *count > x.size(axis))) {
    fail<ShapeError>("{}: axis {} of {} cannot give {} elements", op, axis, to_string(x.shape()), *count);
  }
  if (order > Order::descending) fail<ValueError>("{}: there is no order {}", op, static_cast<int>(order));
  return apply_all(Sort{order, count.value_or(x.size(axis))}, {rows_along(op, x, axis)});
}

Sorted restored(const std::vector<Tensor>& rows, int axis) {
  return {with_axis_restored(rows[0], axis), with_axis_restored(rows[1], axis)};
}

}  // namespace

Signature Sort::infer(Layouts inputs) const {
  const Layout& x = inputs[0];
  Shape shape = x.shape;
  shape[-1] = count;
  return row_by_row({Result::fresh(x.dtype, shape), Result::fresh(DType::i32, shape)}, x);
}

void Sort::reference(HostViews inputs, HostViews outputs) const {
  const std::int64_t bytes = block_bytes(inputs[0].dtype());
  for (std::int64_t row = 0; row < inputs[0].rows(); ++row) {
    const std::vector<double> x = inputs[0].read(row);
    std::vector<std::int64_t> places(x.size());
    std::iota(places.begin(), places.end(), 0);
    std::ranges::stable_sort(places, [&](std::int64_t a, std::int64_t b) {
      return order == Order::ascending ? is_less(x[a], x[b]) : is_less(x[b], x[a]);
    });
    places.resize(count);

    const std::vector<std::byte> stored = inputs[0].read_stored(row);
    std::vector<std::byte> values;
    for (const std::int64_t place : places) std::copy_n(&stored[place * bytes], bytes, std::back_inserter(values));
    outputs[0].write_stored(row, values);
    outputs[1].write(row, std::vector<double>(places.begin(), places.end()));
  }
}

Gradients Sort::gradient(const GradientCall& call) const {
  const Tensor& arrived = call.gradient();
  return {scatter_add(zeros(call.layout(0).shape, arrived.dtype(), arrived.device()), -1, call.output(1), arrived)};
}

}  // namespace ops

Sorted sort(const Tensor& x, int axis, Order order) {
  return ops::restored(ops::sorted_rows("sort", x, axis, order), axis);
}

Tensor argsort(const Tensor& x, int axis, Order order) {
  return ops::with_axis_restored(ops::sorted_rows("argsort", x, axis, order)[1], axis);
}

Sorted top_k(const Tensor& x, std::int64_t k, int axis) {
  return ops::restored(ops::sorted_rows("top_k", x, axis, Order::descending, k), axis);
}

}  // namespace treadle

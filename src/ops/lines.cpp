#include "ops/lines.h"

#include <limits>
#include <utility>

#include "core/tensor_data.h"
#include "ops/checks.h"
#include "treadle/ops/data.h"
#include "treadle/ops/shape.h"

namespace treadle::ops {

Tensor with_axis_last(std::string_view op, const Tensor& x, int axis) {
  if (x.is_packed()) fail<TypeError>("{}: {} is packed; read it back with contiguous()", op, to_string(x));
  if (is_quantized(x.dtype())) fail<TypeError>("{}: {} is in a block format; cast() it", op, to_string(x));
  const int moved = checked_axis(op, x.shape(), axis);
  if (moved == 0 && x.data().live_rows) fail<ValueError>("{}: axis 0 of {} has live rows", op, to_string(x));
  if (moved == x.rank() - 1) return x;
  Shape axes;
  for (int other = 0; other < x.rank(); ++other) {
    if (other != moved) axes.push_back(other);
  }
  axes.push_back(moved);
  return permute(x, axes);
}

Tensor rows_along(std::string_view op, const Tensor& x, int axis) {
  const Tensor rows = with_axis_last(op, x, axis);
  return axis == -1 || axis == x.rank() - 1 || rows.strides()[-1] == 1 ? rows : contiguous(rows);
}

Tensor with_axis_restored(const Tensor& rows, int axis) {
  const int last = rows.rank() - 1;
  const int place = axis < 0 ? axis + rows.rank() : axis;
  if (place == last) return rows;
  Shape axes;
  for (int next = 0; next <= last; ++next) axes.push_back(next == place ? last : next - (next > place ? 1 : 0));
  return contiguous(permute(rows, axes));
}

Signature row_by_row(std::vector<Result> results, const Layout& x, int inputs) {
  Signature signature{std::move(results)};
  for (int input = 0; input < inputs && x.shape.rank() > 1; ++input) signature.row_wise.push_back(input);
  return signature;
}

void require_indexable(std::string_view op, const Shape& shape, int axis) {
  if (shape[checked_axis(op, shape, axis)] <= std::numeric_limits<std::int32_t>::max()) return;
  fail<ShapeError>("{}: axis {} of {} is too long for i32 indices", op, axis, to_string(shape));
}

void write_in_order(const HostView& output, std::span<const double> values) {
  for (std::int64_t row = 0; row < output.rows(); ++row) {
    output.write(row, values.subspan(row * output.width(), output.width()));
  }
}

}  // namespace treadle::ops

#include "ops/matmul.h"

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "treadle/ops/product.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

Shape with_matrix(Shape outer, std::int64_t rows, std::int64_t columns) {
  outer.push_back(rows);
  outer.push_back(columns);
  return outer;
}

void require_multipliable(const Layout& a, const Layout& b) {
  require_float(Matmul::kName, "the left operand", a);
  require_least_rank(Matmul::kName, "the left operand", a, 2);
  require_least_rank(Matmul::kName, "the right operand", b, 2);
  if (a.shape[-1] != b.shape[-2]) {
    fail<ShapeError>("matmul: {} has {} columns, but {} has {} rows", to_string(a.shape), a.shape[-1],
                     to_string(b.shape), b.shape[-2]);
  }
}

/// a times b, stored by column if `like` is, so that a transposed operand's gradient needs no transposing copy.
Tensor product_like(const Layout& like, const Tensor& a, const Tensor& b) {
  const Matmul op{like.dtype};
  if (like.strides[-2] == 1 && like.strides[-1] > 1) return transpose(apply(op, {transpose(b), transpose(a)}));
  return apply(op, {a, b});
}

}  // namespace

Signature Matmul::infer(Layouts inputs) const {
  const Shape& a = inputs[0].shape;
  const Shape& b = inputs[1].shape;
  require_multipliable(inputs[0], inputs[1]);
  require_shape(kName, "the right operand", inputs[1], with_matrix(outer_axes(a, 2), b[-2], b[-1]));
  return {.results = {Result::fresh(result, with_matrix(outer_axes(a, 2), a[-2], b[-1]))}, .packable = {1}};
}

void Matmul::reference(HostViews inputs, HostViews outputs) const {
  const std::vector<double> b = inputs[1].read_all();
  const std::int64_t depth = inputs[0].width();
  const std::int64_t columns = outputs[0].width();
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    const std::vector<double> a = inputs[0].read(row);
    const std::int64_t first = row / outputs[0].shape()[-2] * depth;
    std::vector<double> sums(columns);
    for (std::int64_t k = 0; k < depth; ++k) {
      for (std::int64_t column = 0; column < columns; ++column)
        sums[column] += a[k] * b[(first + k) * columns + column];
    }
    outputs[0].write(row, sums);
  }
}

Gradients Matmul::gradient(const GradientCall& call) const {
  Gradients gradients(2);
  if (call.wants(0)) {
    const Tensor& b = call.input(1);
    gradients[0] = b.is_packed() || !is_float(b.dtype()) ? linear(call.gradient(), b)
                                                         : product_like(call.layout(0), call.gradient(), transpose(b));
  }
  if (call.wants(1)) gradients[1] = product_like(call.layout(1), transpose(call.input(0)), call.gradient());
  return gradients;
}

Tensor as_rows(const Tensor& x) { return reshape(x, {row_count(x.data().layout), x.size(-1)}); }

}  // namespace ops

Tensor matmul(const Tensor& a, const Tensor& b) {
  ops::require_multipliable(a.data().layout, b.data().layout);
  if (a.dtype() != b.dtype()) fail<TypeError>("matmul: {} and {} differ in type", to_string(a), to_string(b));
  if (a.is_packed() || b.is_packed()) {
    fail<TypeError>("matmul: {} is packed; use linear(), or read it back with contiguous()",
                    to_string(a.is_packed() ? a : b));
  }
  const Shape b_outer = ops::outer_axes(b.shape(), 2);
  const Shape outer = ops::common_shape("matmul", ops::outer_axes(a.shape(), 2), b_outer);
  const ops::Matmul op{a.dtype()};
  // One `b` for all is packed once for many rows, and its gradient is a single product.
  if (b_outer.count() == 1 && outer.count() > 1) {
    return reshape(apply(op, {ops::as_rows(a), ops::as_rows(b)}), ops::with_matrix(outer, a.size(-2), b.size(-1)));
  }
  const auto spread = [&](const Tensor& x) { return broadcast_to(x, ops::with_matrix(outer, x.size(-2), x.size(-1))); };
  return apply(op, {spread(a), spread(b)});
}

}  // namespace treadle

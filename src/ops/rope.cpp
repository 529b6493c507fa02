#include "ops/rope.h"

#include <utility>

#include "core/apply.h"
#include "core/recorder.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/reduce.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

/// Checks the operands, and returns the shape that the table is broadcast to.
Shape full_table_shape(std::string_view op, const Layout& x, const Layout& table) {
  require_float(op, "the input", x);
  require_least_rank(op, "the input", x, 2);
  require_float(op, "the table", table);
  require_least_rank(op, "the table", table, 2);
  Shape shape = outer_axes(x.shape, table.shape.rank() > x.shape.rank() ? 1 : 2);
  shape.push_back(2);
  shape.push_back(table.shape[-1]);

  bool fits = table.shape.rank() <= shape.rank() && table.shape[-2] == 2 && table.shape[-1] <= x.shape[-1] / 2;
  for (int axis = -3; fits && axis >= -table.shape.rank(); --axis) {
    fits = table.shape[axis] == shape[axis] || table.shape[axis] == 1;
  }
  if (!fits) {
    fail<ShapeError>(
        "{}: table {} is not [..., 2, pairs] or [..., heads, 2, pairs] for input {}, with at most {} pairs", op,
        to_string(table.shape), to_string(x.shape), x.shape[-1] / 2);
  }
  return shape;
}

/// The first and the second channels of the pairs, in f32.
std::pair<Tensor, Tensor> channels_of(const Tensor& x, std::int64_t pairs, RopePairing pairing) {
  const Tensor turned = cast(slice(x, -1, 0, 2 * pairs), DType::f32);
  if (pairing == RopePairing::half) return {slice(turned, -1, 0, pairs), slice(turned, -1, pairs, 2 * pairs)};
  return {slice(turned, -1, 0, 2 * pairs, 2), slice(turned, -1, 1, 2 * pairs, 2)};
}

Tensor table_gradient(const Rope& op, const GradientCall& call) {
  const Shape& table = call.layout(1).shape;
  const auto [a, b] = channels_of(call.input(0), table[-1], op.pairing);
  const auto [by_a, by_b] = channels_of(call.gradient(), table[-1], op.pairing);
  const auto over_heads = [&](const Tensor& terms) { return table.rank() > terms.rank() ? terms : sum(terms, -2); };
  const Tensor cosines = over_heads(by_a * a + by_b * b);
  const Tensor sines = over_heads(op.reversed ? by_a * b - by_b * a : by_b * a - by_a * b);
  return stack({cosines, sines}, -2);
}

}  // namespace

Signature Rope::infer(Layouts inputs) const {
  const Layout& x = inputs[0];
  require_shape(kName, "the table", inputs[1], full_table_shape(kName, x, inputs[1]));
  Signature signature{{in_place ? Result::written(0) : Result::fresh(x.dtype, x.shape)}};
  if (inputs[1].shape.rank() > 2) signature.row_wise = {0, 1};
  return signature;
}

void Rope::reference(HostViews inputs, HostViews outputs) const {
  const std::int64_t heads = heads_per_turn(inputs[0].shape(), inputs[1].shape());
  const std::int64_t pairs = inputs[1].width();
  std::vector<double> cosines;
  std::vector<double> sines;
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    if (row % heads == 0) {
      cosines = inputs[1].read(row / heads * 2);
      sines = inputs[1].read(row / heads * 2 + 1);
    }
    std::vector<double> x = inputs[0].read(row);
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      double& a = x[pairing == RopePairing::half ? pair : 2 * pair];
      double& b = x[pairing == RopePairing::half ? pair + pairs : 2 * pair + 1];
      const double sine = reversed ? -sines[pair] : sines[pair];
      const double turned_a = a * cosines[pair] - b * sine;
      b = a * sine + b * cosines[pair];
      a = turned_a;
    }
    outputs[0].write(row, x);
  }
}

Gradients Rope::gradient(const GradientCall& call) const {
  Gradients gradients(2);
  if (call.wants(0))
    gradients[0] = apply(Rope{.pairing = pairing, .reversed = !reversed}, {call.gradient(), call.input(1)});
  if (call.wants(1) && call.layout(1).shape[-1] > 0) gradients[1] = table_gradient(*this, call);
  return gradients;
}

}  // namespace ops

namespace {

Tensor table_for(std::string_view op, const Tensor& x, const Tensor& table) {
  const Shape shape = ops::full_table_shape(op, x.data().layout, table.data().layout);
  return broadcast_to(table, shape);
}

}  // namespace

Tensor rope(const Tensor& x, const Tensor& table, RopePairing pairing) {
  return apply(ops::Rope{pairing}, {x, table_for("rope", x, table)});
}

Tensor rope_in_place(const Tensor& x, const Tensor& table, RopePairing pairing) {
  const Tensor full_table = table_for("rope_in_place", x, table);
  require_writable("rope_in_place", x);
  if (Recorder::is_followed(table) || overlap(x, table)) {
    // The table's gradient needs x as it was.
    return copy(rope(clone(x), full_table, pairing), x);
  }
  return apply(ops::Rope{.pairing = pairing, .in_place = true}, {x, full_table});
}

}  // namespace treadle

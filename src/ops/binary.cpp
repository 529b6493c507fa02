#include "ops/binary.h"

#include <array>

#include "core/apply.h"
#include "ops/checks.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

std::string_view verb(Arithmetic arithmetic) {
  constexpr std::array<std::string_view, 4> kVerbs{"add", "subtract", "multiply", "divide"};
  return kVerbs[static_cast<std::size_t>(arithmetic)];
}

double combine(Arithmetic arithmetic, double a, double b) {
  if (arithmetic == Arithmetic::add) return a + b;
  if (arithmetic == Arithmetic::subtract) return a - b;
  return arithmetic == Arithmetic::multiply ? a * b : a / b;
}

Tensor apply_broadcast(Arithmetic arithmetic, const Tensor& a, const Tensor& b) {
  const Shape shape = common_shape(verb(arithmetic), a.shape(), b.shape());
  return apply(Binary{arithmetic}, {broadcast_to(a, shape), broadcast_to(b, shape)});
}

}  // namespace

Signature Binary::infer(Layouts inputs) const {
  require_float(verb(arithmetic), "the left operand", inputs[0]);
  require_dtype(verb(arithmetic), "the right operand", inputs[1], inputs[0].dtype);
  require_shape(verb(arithmetic), "the right operand", inputs[1], inputs[0].shape);
  return {.results = {Result::fresh(inputs[0].dtype, inputs[0].shape)}, .row_wise = {0, 1}};
}

void Binary::reference(HostViews inputs, HostViews outputs) const {
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    std::vector<double> a = inputs[0].read(row);
    const std::vector<double> b = inputs[1].read(row);
    for (std::size_t i = 0; i < a.size(); ++i) a[i] = combine(arithmetic, a[i], b[i]);
    outputs[0].write(row, a);
  }
}

}  // namespace ops

Tensor operator+(const Tensor& a, const Tensor& b) { return ops::apply_broadcast(ops::Arithmetic::add, a, b); }
Tensor operator-(const Tensor& a, const Tensor& b) { return ops::apply_broadcast(ops::Arithmetic::subtract, a, b); }
Tensor operator*(const Tensor& a, const Tensor& b) { return ops::apply_broadcast(ops::Arithmetic::multiply, a, b); }
Tensor operator/(const Tensor& a, const Tensor& b) { return ops::apply_broadcast(ops::Arithmetic::divide, a, b); }

}  // namespace treadle

#include "ops/mask.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "ops/elementwise_rules.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

std::string_view relation(Comparison comparison) {
  constexpr std::array<std::string_view, 6> kRelations{"equal",      "not_equal", "less",
                                                       "less_equal", "greater",   "greater_equal"};
  return kRelations[static_cast<std::size_t>(comparison)];
}

template <class Value>
void compare_rows(const Compare& op, HostViews inputs, const HostView& output) {
  for (std::int64_t row = 0; row < output.rows(); ++row) {
    const std::vector<Value> a = read_values<Value>(inputs[0], row);
    const std::vector<Value> b =
        inputs.size() > 1 ? read_values<Value>(inputs[1], row) : repeated_number<Value>(inputs[0], op.number);
    std::vector<double> mask(a.size());
    for (std::size_t i = 0; i < a.size(); ++i) {
      const std::array holds{a[i] == b[i], a[i] != b[i], (a[i] < b[i]), a[i] <= b[i], (a[i] > b[i]), a[i] >= b[i]};
      mask[i] = holds[static_cast<std::size_t>(op.comparison)] ? 1 : 0;
    }
    output.write(row, mask);
  }
}

Tensor compare(Comparison comparison, const Tensor& a, const Tensor& b) {
  const Shape shape = common_shape(relation(comparison), a.shape(), b.shape());
  return apply(Compare{comparison}, {broadcast_to(a, shape), broadcast_to(b, shape)});
}

Tensor compare(Comparison comparison, const Tensor& a, double b) { return apply(Compare{comparison, b}, {a}); }

Tensor choose(const Where& op, std::vector<Tensor> operands) {
  Shape shape;
  for (const Tensor& operand : operands) shape = common_shape(Where::kName, shape, operand.shape());
  for (Tensor& operand : operands) operand = broadcast_to(operand, shape);
  return apply_all(op, std::move(operands)).front();
}

void require_masks(std::string_view op, const Tensor& a, const Tensor& b) {
  require_dtype(op, "the left mask", a.data().layout, DType::i8);
  require_dtype(op, "the right mask", b.data().layout, DType::i8);
  common_shape(op, a.shape(), b.shape());
}

}  // namespace

Signature Compare::infer(Layouts inputs) const {
  require_unquantized(relation(comparison), "the left operand", inputs[0]);
  require_alike(relation(comparison), "the right operand", inputs.back(), inputs[0]);
  require_number(relation(comparison), inputs[0].dtype, number);
  return elementwise_signature(DType::i8, inputs);
}

void Compare::reference(HostViews inputs, HostViews outputs) const {
  (is_float(inputs[0].dtype()) ? compare_rows<double> : compare_rows<std::int64_t>)(*this, inputs, outputs[0]);
}

Signature Where::infer(Layouts inputs) const {
  require_dtype(kName, "the mask", inputs[0], DType::i8);
  require_shape(kName, "the mask", inputs[0], inputs[1].shape);
  require_unquantized(kName, "a choice", inputs[1]);
  require_alike(kName, "the second choice", inputs.back(), inputs[1]);
  require_number(kName, inputs[1].dtype, number);
  return elementwise_signature(inputs[1].dtype, inputs);
}

void Where::reference(HostViews inputs, HostViews outputs) const {
  const std::vector<std::byte> constant = stored_number(outputs[0].dtype(), number);
  const std::size_t size = constant.size();
  for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
    const std::vector<double> mask = inputs[0].read(row);
    std::vector<std::byte> result = inputs[1].read_stored(row);
    const std::vector<std::byte> last = inputs.back().read_stored(row);
    for (std::size_t i = 0; i < mask.size(); ++i) {
      if ((mask[i] != 0) != number_first) continue;
      std::copy_n(inputs.size() > 2 ? &last[i * size] : constant.data(), size, &result[i * size]);
    }
    outputs[0].write_stored(row, result);
  }
}

Gradients Where::gradient(const GradientCall& call) const {
  const auto share = [&](int input, bool zero_first) {
    return call.wants(input) ? apply(Where{0, zero_first}, {call.input(0), call.gradient()}) : Tensor();
  };
  return {Tensor(), share(1, number_first), share(2, true)};
}

}  // namespace ops

using ops::Comparison;

Tensor equal(const Tensor& a, const Tensor& b) { return ops::compare(Comparison::equal, a, b); }
Tensor not_equal(const Tensor& a, const Tensor& b) { return ops::compare(Comparison::not_equal, a, b); }
Tensor operator<(const Tensor& a, const Tensor& b) { return ops::compare(Comparison::less, a, b); }
Tensor operator<=(const Tensor& a, const Tensor& b) { return ops::compare(Comparison::less_equal, a, b); }
Tensor operator>(const Tensor& a, const Tensor& b) { return ops::compare(Comparison::greater, a, b); }
Tensor operator>=(const Tensor& a, const Tensor& b) { return ops::compare(Comparison::greater_equal, a, b); }

Tensor equal(const Tensor& a, double b) { return ops::compare(Comparison::equal, a, b); }
Tensor not_equal(const Tensor& a, double b) { return ops::compare(Comparison::not_equal, a, b); }
Tensor operator<(const Tensor& a, double b) { return ops::compare(Comparison::less, a, b); }
Tensor operator<=(const Tensor& a, double b) { return ops::compare(Comparison::less_equal, a, b); }
Tensor operator>(const Tensor& a, double b) { return ops::compare(Comparison::greater, a, b); }
Tensor operator>=(const Tensor& a, double b) { return ops::compare(Comparison::greater_equal, a, b); }

Tensor is_nan(const Tensor& x) {
  ops::require_unquantized("is_nan", "the input", x.data().layout);
  return not_equal(x, x);
}

Tensor logical_not(const Tensor& mask) {
  ops::require_dtype("logical_not", "the mask", mask.data().layout, DType::i8);
  return equal(mask, 0.0);
}

Tensor logical_and(const Tensor& a, const Tensor& b) {
  ops::require_masks("logical_and", a, b);
  return where(a, not_equal(b, 0.0), 0.0);
}

Tensor logical_or(const Tensor& a, const Tensor& b) {
  ops::require_masks("logical_or", a, b);
  return where(a, 1.0, not_equal(b, 0.0));
}

Tensor where(const Tensor& mask, const Tensor& a, const Tensor& b) { return ops::choose({}, {mask, a, b}); }
Tensor where(const Tensor& mask, const Tensor& a, double b) { return ops::choose({b}, {mask, a}); }
Tensor where(const Tensor& mask, double a, const Tensor& b) { return ops::choose({a, true}, {mask, b}); }

}  // namespace treadle

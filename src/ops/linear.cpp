#include "ops/linear.h"

#include <numeric>

#include "core/apply.h"
#include "ops/checks.h"
#include "ops/expert_linear.h"
#include "ops/matmul.h"
#include "treadle/ops/product.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {

void require_linear_operands(std::string_view op, const Layout& x, const Layout& weight) {
  require_float(op, "the input", x);
  require_least_rank(op, "the input", x, 1);
  require_least_rank(op, "the weight", weight, 2);
  if (weight.dtype == DType::i32 || weight.dtype == DType::i64) {
    fail<TypeError>("{}: the weight is {}, not a float, i8 or a block format", op, name(weight.dtype));
  }
  if (x.shape[-1] != weight.shape[-1]) {
    fail<ShapeError>("{}: input {} and weight {} differ in their last axis", op, to_string(x.shape),
                     to_string(weight.shape));
  }
}

Signature Linear::infer(Layouts inputs) const {
  const Layout& x = inputs[0];
  const Layout& weight = inputs[1];
  require_linear_operands(kName, x, weight);
  require_rank(kName, "the weight", weight, 2);
  Shape shape = x.shape;
  shape[-1] = weight.shape[0];
  Signature signature{.results = {Result::fresh(x.dtype, shape)}, .packable = {1}};
  if (shape.rank() > 1) signature.row_wise = {0};
  return signature;
}

void Linear::reference(HostViews inputs, HostViews outputs) const {
  const std::vector<double> x = inputs[0].read_all();
  const HostView& weight = inputs[1];
  const std::int64_t tokens = outputs[0].rows();
  std::vector<std::vector<double>> y(tokens, std::vector<double>(weight.rows()));
  for (std::int64_t out = 0; out < weight.rows(); ++out) {
    const std::vector<double> w = weight.read(out);
    for (std::int64_t token = 0; token < tokens; ++token) {
      y[token][out] = std::inner_product(w.begin(), w.end(), x.begin() + token * weight.width(), 0.0);
    }
  }
  for (std::int64_t token = 0; token < tokens; ++token) outputs[0].write(token, y[token]);
}

Gradients Linear::gradient(const GradientCall& call) const {
  const Layout& x = call.layout(0);
  const Tensor gradient = as_rows(call.gradient());
  Gradients gradients(2);
  if (call.wants(0)) gradients[0] = reshape(apply(Matmul{x.dtype}, {gradient, call.input(1)}), x.shape);
  if (call.wants(1)) gradients[1] = apply(Matmul{call.layout(1).dtype}, {transpose(gradient), as_rows(call.input(0))});
  return gradients;
}

}  // namespace ops

Tensor linear(const Tensor& x, const Tensor& weight) {
  return weight.rank() > 2 ? ops::batched_linear(x, weight) : apply(ops::Linear{}, {x, weight});
}

}  // namespace treadle

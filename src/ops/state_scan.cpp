#include "ops/state_scan.h"

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"
#include "treadle/ops/reduce.h"
#include "treadle/ops/shape.h"

namespace treadle::ops {
namespace {

using In = ScanInputs;

int input_count(ScanForm form) {
  if (form == ScanForm::low_rank) return In::kB + 1;
  return (form == ScanForm::selective ? In::kRate : In::kDecay) + 1;
}

bool takes_any_stride(ScanForm form, int input) { return input == In::kDecay && form != ScanForm::selective; }

bool has_whole_rows(const Layout& layout) {
  return layout.shape.count() == 0 || row_width(layout) == 1 || column_stride(layout) == 1;
}

/// Checks the inputs of StateScan, and then any gradients of its results. Returns the shape of each, with all heads.
std::vector<Shape> checked_shapes(std::string_view op, ScanForm form, Layouts inputs, int gradients) {
  const int own = input_count(form);
  if (std::ssize(inputs) != own + gradients) {
    fail<ValueError>("{}: there are {} inputs, not {}", op, inputs.size(), own + gradients);
  }
  for (const Layout& input : inputs) require_rank(op, "an input", input, 4);
  const Shape& values = inputs[In::kV].shape;
  const std::int64_t heads = values[2];
  const Shape keys{values[0], values[1], heads, inputs[In::kK].shape[3]};
  const Shape state{values[0], heads, keys[3], values[3]};

  std::vector<Shape> shapes;
  for (int index = 0; index < std::ssize(inputs); ++index) {
    const Layout& input = inputs[index];
    const std::string role = fmt::format("input {}", index);
    const bool is_matrix = index == own + 1 || is_matrix_input(form, index);
    const bool has_values = index == In::kV || index == own || (form == ScanForm::selective && index == In::kStep);
    const Shape& by_step = has_values ? values : keys;
    Shape shape = is_matrix ? state : by_step;
    shapes.push_back(shape);
    if (!is_matrix && !has_values && input.shape[2] > 0 && heads % input.shape[2] == 0) shape[2] = input.shape[2];
    require_dtype(op, role, input, DType::f32);
    require_shape(op, role, input, shape);
    if (!takes_any_stride(form, index)) require_whole_rows(op, role, input);
  }
  return shapes;
}

}  // namespace

void require_whole_rows(std::string_view op, std::string_view role, const Layout& input) {
  if (!has_whole_rows(input)) fail<ValueError>("{}: {} is {}, whose last stride is not 1", op, role, to_string(input));
}

Tensor with_whole_rows(const Tensor& x) { return has_whole_rows(x.data().layout) ? x : contiguous(x); }

Signature StateScan::infer(Layouts inputs) const {
  const std::vector<Shape> shapes = checked_shapes(kName, form, inputs, 0);
  return {{Result::fresh(DType::f32, shapes[In::kV]), Result::fresh(DType::f32, shapes[In::kState])}};
}

Gradients StateScan::gradient(const GradientCall& call) const {
  std::vector<Tensor> inputs;
  inputs.reserve(call.inputs() + 2);
  for (int input = 0; input < call.inputs(); ++input) inputs.push_back(call.input(input));
  const auto arrived = [&](int result, int like) {
    return call.gradient(result) ? with_whole_rows(call.gradient(result)) : zeros_like(call.input(like));
  };
  inputs.push_back(arrived(0, In::kV));
  inputs.push_back(arrived(1, In::kState));

  Gradients gradients = apply_all(StateScanBackward{form}, std::move(inputs));
  for (int input = 0; input < call.inputs(); ++input) {
    const Shape& shape = call.layout(input).shape;
    Tensor& by_head = gradients[input];
    if (!call.wants(input) || by_head.shape() == shape) continue;
    by_head = sum(reshape(by_head, {shape[0], shape[1], shape[2], by_head.size(2) / shape[2], shape[3]}), 3);
  }
  return gradients;
}

Signature StateScanBackward::infer(Layouts inputs) const {
  const std::vector<Shape> shapes = checked_shapes(kName, form, inputs, 2);
  Signature signature;
  for (int input = 0; input < input_count(form); ++input) {
    signature.results.push_back(Result::fresh(DType::f32, shapes[input]));
  }
  return signature;
}

std::vector<Tensor> state_scan(ScanForm form, std::vector<Tensor> inputs) {
  for (int input = 0; input < std::ssize(inputs); ++input) {
    if (!takes_any_stride(form, input)) inputs[input] = with_whole_rows(inputs[input]);
  }
  return apply_all(StateScan{form}, std::move(inputs));
}

}  // namespace treadle::ops

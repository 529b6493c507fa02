#include "conformance/case.h"

namespace treadle::conformance {

std::string text(const Shape& shape) {
  std::string result = to_string(shape);
  std::erase(result, ' ');
  return result;
}

std::vector<Tensor> tensors_of(std::span<const Bounded> values) {
  std::vector<Tensor> tensors;
  for (const Bounded& bounded : values) tensors.push_back(bounded.value);
  return tensors;
}

void add_exact(Cases& cases, std::string op, std::string params, Draw draw, const TensorFunction& function) {
  const auto oracle = [function](std::span<const Bounded> inputs) {
    std::vector<Bounded> results;
    for (const Tensor& result : function(tensors_of(inputs))) results.push_back(exact(result));
    return results;
  };
  cases.push_back({std::move(op), std::move(params), std::move(draw), function, {oracle}});
}

Cases all_cases() {
  Cases cases;
  add_copy_cases(cases);
  add_take_rows_cases(cases);
  add_elementwise_cases(cases);
  add_norm_cases(cases);
  add_linear_cases(cases);
  add_rope_cases(cases);
  add_attention_cases(cases);
  add_fusion_cases(cases);
  return cases;
}

}  // namespace treadle::conformance

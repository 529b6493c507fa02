#include "conformance/case.h"

#include <cmath>

#include "base/fail.h"
#include "conformance/elements.h"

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

void add_rounded(Cases& cases, std::string op, std::string params, Draw draw, const TensorFunction& function,
                 const TensorFunction& magnitudes, double roundings) {
  const auto oracle = [=](std::span<const Bounded> inputs) {
    const std::vector<Tensor> values = function(tensors_of(inputs));
    const std::vector<Tensor> sizes = magnitudes(tensors_of(inputs));
    std::vector<Bounded> results;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (is_integer(values[i].dtype())) {
        results.push_back(exact(values[i]));
        continue;
      }
      if (sizes.at(i).shape() != values[i].shape()) fail<ShapeError>("magnitude {} has not its result's shape", i);
      std::vector<double> error = values_of(sizes[i]);
      for (double& size : error) size = std::abs(size) * roundings * kRoundoff;
      results.push_back(rounded(values[i], std::move(error)));
    }
    return results;
  };
  cases.push_back({std::move(op), std::move(params), std::move(draw), function, {oracle}});
}

void add_timed(Cases& cases, std::string op, std::string params, Draw draw, const TensorFunction& function,
               double flops) {
  cases.push_back({std::move(op), std::move(params), std::move(draw), function, {}, flops});
}

}  // namespace treadle::conformance

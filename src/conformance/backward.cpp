#include "conformance/case.h"
#include "treadle/autograd.h"

namespace treadle::conformance {

TensorFunction backward(const TensorFunction& function, std::size_t results) {
  return [=](std::span<const Tensor> operands) {
    const std::span<const Tensor> inputs = operands.first(operands.size() - results);
    std::vector<Tensor> floats;
    for (const Tensor& input : inputs) {
      if (is_float(input.dtype())) floats.push_back(input);
    }
    Tape tape(floats);
    return tape.gradients(function(inputs), operands.last(results));
  };
}

}  // namespace treadle::conformance

#include "conformance/operands.h"

#include "conformance/elements.h"

namespace treadle::conformance {

std::vector<Tensor> place(const Operands& operands, Device& device) {
  std::vector<Tensor> tensors;
  for (const Operand& operand : operands) {
    const Tensor tensor = replica(operand.tensor, device);
    tensors.push_back(operand.packed ? packed_replica(tensor) : tensor);
  }
  return tensors;
}

Operands draw_operands(const Case& test_case, std::uint64_t seed) {
  Random random(seed, test_case.label());
  return test_case.draw(random);
}

}  // namespace treadle::conformance

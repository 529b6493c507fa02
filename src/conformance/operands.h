#pragma once

#include <vector>

#include "conformance/case.h"

namespace treadle::conformance {

/// Replicas of the operands on `device`, packed where they ask for it. A run may write to them.
std::vector<Tensor> place(const Operands& operands, Device& device);

/// The first draw of a case's operands, which follows from the seed and its label alone.
Operands draw_operands(const Case& test_case, std::uint64_t seed);

}  // namespace treadle::conformance

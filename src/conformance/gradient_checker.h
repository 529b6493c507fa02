#pragma once

#include <cstdint>

#include "conformance/case.h"
#include "conformance/guarded_device.h"
#include "conformance/outcome.h"

namespace treadle::conformance {

/// Holds the gradients that a tape gives on one device against finite differences on the reference.
class GradientChecker {
 public:
  explicit GradientChecker(Device& device) : device_(&device), guarded_(device) {}

  /// For each f32 operand, compares the derivative of a random sum of the f32 results along a random direction. The
  /// gradient is taken twice, for different sums: alone, eagerly and under guards; then with all the others, compiled.
  /// The case is unsupported if no operand can be compared.
  Outcome check(const Case& test_case, std::uint64_t seed);

 private:
  Device* device_;
  GuardedDevice guarded_;
};

}  // namespace treadle::conformance

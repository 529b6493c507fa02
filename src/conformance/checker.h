#pragma once

#include <cstdint>

#include "conformance/case.h"
#include "conformance/guarded_device.h"
#include "conformance/outcome.h"

namespace treadle::conformance {

/// Holds the first elements of result `index` against those expected. Returns the largest share of its tolerance that
/// one uses, or throws with the first that is wrong.
double compare_values(const Tensor& result, const Bounded& expected, std::size_t index);

/// Holds one device against the reference. All its cases go through one plan cache, so an incomplete key shows.
class Checker {
 public:
  explicit Checker(Device& device) : device_(&device), guarded_(device) {}

  /// Runs the case on two draws of its inputs: eager, replayed unfused and replayed fused under guards, then replayed
  /// fused on the bare device. A device in host memory must give the same bits each way.
  Outcome check(const Case& test_case, std::uint64_t seed);

 private:
  Device* device_;
  GuardedDevice guarded_;
};

}  // namespace treadle::conformance

#pragma once

#include <cstdint>
#include <string>

#include "conformance/case.h"
#include "conformance/guarded_device.h"

namespace treadle::conformance {

enum class Status : std::uint8_t { ok, fail, unsupported };

struct Outcome {
  Status status = Status::ok;
  /// What went wrong, or why the case is not supported.
  std::string reason;
  /// The largest error of a case that passed, as a share of its tolerance.
  double tolerance_used = 0;
};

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

#pragma once

#include <cstdint>

#include "conformance/case.h"
#include "conformance/ceilings.h"
#include "conformance/outcome.h"

namespace treadle::conformance {

struct TimingOptions {
  /// Times the calls, with the allocation of their results, and not the replay of a program into given tensors.
  bool eager = false;
  /// For each case, not counting the warm-up.
  double seconds = 0.25;
};

/// Times cases on one device, and holds them against its ceilings.
class Stopwatch {
 public:
  Stopwatch(Device& device, const TimingOptions& options)
      : device_(&device), options_(options), ceilings_(device, options.seconds / 25) {}

  /// The median time of a call. Its bytes are those of the operands and the new results, each counted once.
  Speed time(const Case& test_case, std::uint64_t seed);

 private:
  Device* device_;
  TimingOptions options_;
  Ceilings ceilings_;
};

}  // namespace treadle::conformance

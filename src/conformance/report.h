#pragma once

#include <utility>

#include "conformance/harness.h"
#include "conformance/outcome.h"

namespace treadle::conformance {

/// Writes the outcomes of a run as they come, in the format and to the place that its options name.
class Report {
 public:
  Report(DeviceInfo device, RunOptions options) : device_(std::move(device)), options_(std::move(options)) {}

  void begin() const;
  void add(const Case& test_case, const Outcome& outcome) const;
  void end(const Summary& summary) const;

 private:
  DeviceInfo device_;
  RunOptions options_;
};

}  // namespace treadle::conformance

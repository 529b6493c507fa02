#pragma once

#include <cstdint>
#include <map>

#include "ops/peak.h"

namespace treadle::conformance {

/// The most that a device can do in a second, measured with its `peak` op when first asked for. Each function throws
/// UnsupportedError if it has no kernel for that.
class Ceilings {
 public:
  /// Each trial takes about `seconds`, and its best sample counts.
  Ceilings(Device& device, double seconds) : device_(&device), seconds_(seconds) {}

  /// Reading `footprint` bytes again and again, from the nearest memory that holds them.
  double bytes_per_second(std::int64_t footprint);

  double macs_per_second(ops::Resource kind);

 private:
  double amount_per_second(ops::Peak op, const Tensor& memory) const;

  Device* device_;
  double seconds_;
  std::map<std::int64_t, double> bytes_;
  std::map<ops::Resource, double> macs_;
};

}  // namespace treadle::conformance

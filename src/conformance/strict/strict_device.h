#pragma once

#include "conformance/guarded_device.h"

namespace treadle::conformance {

/// Gives another device's results, and throws ContractError when that breaks a Rule. docs/conformance.md says what it
/// can and cannot see.
class StrictDevice final : public GuardedDevice {
 public:
  explicit StrictDevice(Device& inner) : GuardedDevice(inner) {}

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override;
  std::unique_ptr<Recording> record(std::span<const Launch> launches) override;
};

/// The one for a device that lasts as long as the process, as the result does.
Device& strictly(Device& device);

}  // namespace treadle::conformance

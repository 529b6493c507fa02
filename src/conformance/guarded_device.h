#pragma once

#include "conformance/forwarding_device.h"

namespace treadle::conformance {

/// Watches what another device's kernels write. Buffers and scratch areas get guard bytes on both sides and start out
/// as NaN. A launch throws ContractError if it changes any byte of its operands' buffers that is not an element of an
/// output.
class GuardedDevice : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  std::shared_ptr<Buffer> allocate(std::int64_t bytes, MemoryUse use) override;
  void upload(std::span<const std::byte> bytes, Address destination) override;
  void download(Address source, std::span<std::byte> bytes) override;
  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override;
};

}  // namespace treadle::conformance

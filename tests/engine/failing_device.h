#pragma once

#include <memory>
#include <span>
#include <utility>

#include "support/partial_device.h"
#include "treadle/error.h"

namespace treadle::test {

/// Can be told to fail once it has done all the work of a step, and so changed all the state, or to
/// run out of memory.
class FailingDevice final : public conformance::ForwardingDevice {
 public:
  FailingDevice() : ForwardingDevice(cpu()) {}

  std::unique_ptr<Kernel> prepare(const NodeSpec& spec) override { return inner().prepare(spec); }

  void run(std::span<const Launch> launches) override {
    inner().run(launches);
    if (std::exchange(fails_next, false)) throw DeviceError("it was told to fail");
  }

  std::shared_ptr<Buffer> allocate(std::int64_t bytes, MemoryUse use) override {
    if (allocations_left-- == 0) throw MemoryError("it was told to run out");
    return inner().allocate(bytes, use);
  }

  bool fails_next = false;
  /// The allocation after so many fails, and no other.
  std::int64_t allocations_left = -1;
};

}  // namespace treadle::test

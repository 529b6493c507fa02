#pragma once

#include <memory>
#include <span>

#include "backends/gpu/runtime.h"
#include "core/device.h"

namespace treadle::gpu {

/// Queues launches, and keeps the place where their kernels note a fault.
class LaunchQueue {
 public:
  explicit LaunchQueue(std::shared_ptr<Runtime> runtime);

  /// While a timeline is kept, waits for each kernel and notes it there. The caller holds the runtime's mutex.
  void queue(std::span<const Launch> launches);

  /// The same inside a capture, where nothing waits.
  void capture(std::span<const Launch> launches);

  /// If any of these launches, which were queued last, can fault, waits for them. Throws IndexError if one did.
  void report_faults(std::span<const Launch> launches);

 private:
  void queue(std::span<const Launch> launches, bool is_timed);
  void clear_fault();

  std::shared_ptr<Runtime> runtime_;
  DeviceBuffer fault_;
};

}  // namespace treadle::gpu

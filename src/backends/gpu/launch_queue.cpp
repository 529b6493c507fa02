#include "backends/gpu/launch_queue.h"

#include <algorithm>
#include <utility>

#include "backends/gpu/gpu_kernel.h"
#include "base/fail.h"
#include "core/timeline.h"

namespace treadle::gpu {
namespace {

/// By FaultKind.
constexpr const char* kFaultNouns[] = {
    "the count of live rows", "index", "position", "sequence", "page", "offset", "length"};

}  // namespace

LaunchQueue::LaunchQueue(std::shared_ptr<Runtime> runtime)
    : runtime_(std::move(runtime)), fault_(runtime_, sizeof(Fault)) {
  clear_fault();
}

void LaunchQueue::clear_fault() {
  const Fault none{};
  const std::scoped_lock lock(runtime_->mutex);
  runtime_->driver->upload(std::as_bytes(std::span(&none, 1)), fault_.region());
}

void LaunchQueue::queue(std::span<const Launch> launches) { queue(launches, is_timeline_kept()); }

void LaunchQueue::capture(std::span<const Launch> launches) { queue(launches, false); }

void LaunchQueue::queue(std::span<const Launch> launches, bool is_timed) {
  if (is_timed) runtime_->driver->finish();
  int step = 0;
  for (const Launch& launch : launches) kernel_of(launch).queue(launch, fault_.region(), step++, is_timed);
}

void LaunchQueue::report_faults(std::span<const Launch> launches) {
  if (std::ranges::none_of(launches, [](const Launch& launch) { return kernel_of(launch).may_fault(); })) return;
  Fault fault{};
  const std::scoped_lock lock(runtime_->mutex);
  runtime_->driver->download(fault_.region(), std::as_writable_bytes(std::span(&fault, 1)));
  if (fault.is_raised == 0) return;
  clear_fault();
  if (fault.kind == kCutLoop) {
    fail<DeviceError>("{}: {} ends a kernel after 65,535 turns of its loops, and this one needs more",
                      kernel_of(launches[fault.step]).op(), runtime_->driver->info().name);
  }
  fail<IndexError>("{}: {} {} is outside [0, {})", kernel_of(launches[fault.step]).op(), kFaultNouns[fault.kind],
                   fault.value, fault.limit);
}

}  // namespace treadle::gpu

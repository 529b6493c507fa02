#include "backends/gpu/recording.h"

#include <utility>

#include "backends/gpu/launch_queue.h"
#include "base/log.h"
#include "core/launch_watch.h"
#include "core/timeline.h"
#include "treadle/error.h"

namespace treadle::gpu {
namespace {

/// Ends a capture that has failed already, whose first error says more than any that follows.
void abandon_capture(Driver& driver) {
  try {
    driver.end_capture();
  } catch (const Error& error) {
    log(LogLevel::debug, "{}: {}", driver.info().name, error.what());
  }
}

class GpuRecording final : public Recording {
 public:
  GpuRecording(const std::shared_ptr<Runtime>& runtime, std::span<const Launch> launches)
      : runtime_(runtime), launches_(launches), queue_(runtime) {
    const std::scoped_lock lock(runtime_->mutex);
    if (!std::exchange(runtime_->has_logged_replay_mode, true)) {
      log(LogLevel::info, "{}: plans are replayed as {}", runtime_->driver->info().name, runtime_->replay_mode());
    }
    if (!runtime_->captures || launches.empty()) return;
    try {
      capture();
    } catch (const Error& error) {
      runtime_->captures = false;
      note_failed_capture(error.what());
      log(LogLevel::warning, "{}: a capture failed, so kernels are launched one by one from now on: {}",
          runtime_->driver->info().name, error.what());
    }
  }

  ~GpuRecording() override {
    const std::scoped_lock lock(runtime_->mutex);
    capture_ = nullptr;
  }

  void start() override {
    const std::scoped_lock lock(runtime_->mutex);
    if (capture_ != nullptr && !is_timeline_kept()) {
      capture_->replay();
    } else {
      queue_.queue(launches_);
    }
  }

  void report_faults() override { queue_.report_faults(launches_); }

 private:
  void capture() {
    Driver& driver = *runtime_->driver;
    const Capturing capturing;
    driver.begin_capture();
    try {
      queue_.capture(launches_);
    } catch (...) {
      abandon_capture(driver);
      throw;
    }
    capture_ = driver.end_capture();
  }

  std::shared_ptr<Runtime> runtime_;
  std::span<const Launch> launches_;
  LaunchQueue queue_;
  std::unique_ptr<Capture> capture_;
};

}  // namespace

std::unique_ptr<Recording> make_recording(const std::shared_ptr<Runtime>& runtime, std::span<const Launch> launches) {
  return std::make_unique<GpuRecording>(runtime, launches);
}

}  // namespace treadle::gpu

#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "backends/gpu/driver.h"
#include "backends/gpu/functions.h"
#include "backends/gpu/pool.h"
#include "backends/gpu/settings.h"
#include "core/buffer.h"

namespace treadle::gpu {

/// The state of one device. Its buffers, kernels and recordings share it, so that any of them may be the last to go.
struct Runtime {
  Runtime(std::unique_ptr<Driver> own_driver, const Settings& own_settings)
      : driver(std::move(own_driver)),
        settings(own_settings),
        target(settings.restrict(driver->info().target)),
        pool(make_pool(*driver, settings)),
        functions(*driver, target, settings) {}

  /// Held around each use of the driver, the pool or the functions.
  std::recursive_mutex mutex;
  const std::unique_ptr<Driver> driver;
  const Settings settings;
  const Target target;
  const std::unique_ptr<Pool> pool;
  Functions functions;
  /// Until a capture fails.
  bool captures = settings.capture && !driver->info().captures.empty();
  bool has_logged_replay_mode = false;

  /// What plans are replayed as, such as "CUDA graphs".
  std::string_view replay_mode() const { return captures ? std::string_view(driver->info().captures) : "launch lists"; }
};

/// Memory from a device's pool.
class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(std::shared_ptr<Runtime> runtime, std::int64_t bytes);
  ~DeviceBuffer() override;

  Region region() const { return region_; }

 private:
  std::shared_ptr<Runtime> runtime_;
  Region region_;
};

/// For an address in a DeviceBuffer.
inline Region region_of(Address address) {
  return static_cast<DeviceBuffer*>(address.buffer)->region() + address.offset;
}

}  // namespace treadle::gpu

// The one place that names the back ends.

#include <map>
#include <mutex>

#include "backends/cpu/cpu_device.h"
#include "backends/reference/reference_device.h"
#include "base/fail.h"

namespace treadle {
namespace {

template <class Make>
Device& one_for_each(const std::string& key, const Make& make) {
  // Never destroyed, so that tensors in static objects keep their devices.
  static auto* const devices = new std::map<std::string, std::unique_ptr<Device>>;
  std::unique_ptr<Device>& device = (*devices)[key];
  if (device == nullptr) device = make();
  return *device;
}

}  // namespace

Device& cpu() {
  static Device& device = open_device("cpu");
  return device;
}

Device& open_device(std::string_view name, const DeviceOptions& options) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (name == "cpu") {
    const DeviceOptions resolved = resolve_cpu_options(options);
    return one_for_each(fmt::format("{} {}", resolved.isa, resolved.threads),
                        [&] { return make_cpu_device(resolved); });
  }
  if (name == "reference") return one_for_each("reference", make_reference_device);
  fail<DeviceError>("there is no device '{}'; there are cpu and reference", name);
}

std::vector<std::string> device_names() { return {"cpu", "reference"}; }

}  // namespace treadle

// The one place that names the back ends.

#include <fmt/format.h>

#include <array>
#include <map>
#include <mutex>

#include "backends/cpu/cpu_device.h"
#include "backends/gpu/cuda/cuda_driver.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/hip/hip_driver.h"
#include "backends/gpu/opencl/opencl_driver.h"
#include "backends/reference/reference_device.h"
#include "base/fail.h"

namespace treadle {
namespace {

#if defined(TREADLE_GPU)
constexpr std::array kVendors = {&gpu::kCuda, &gpu::kHip, &gpu::kOpenCl};

std::unique_ptr<Device> open_gpu(const gpu::Vendor& vendor, int index) {
  return gpu::make_gpu_device(vendor.open(index), gpu::Settings::from_environment());
}
#else
constexpr std::array<const gpu::Vendor*, 0> kVendors{};

std::unique_ptr<Device> open_gpu(const gpu::Vendor& /*vendor*/, int /*index*/) { return nullptr; }
#endif

template <class Make>
Device& one_for_each(const std::string& key, const Make& make) {
  // Never destroyed, so that tensors in static objects keep their devices.
  static auto* const devices = new std::map<std::string, std::unique_ptr<Device>>;
  std::unique_ptr<Device>& device = (*devices)[key];
  if (device == nullptr) device = make();
  return *device;
}

/// A vendor's devices, or why there are none.
struct Census {
  std::vector<std::string> names;
  std::string absence;
};

Census census_of(const gpu::Vendor& vendor) {
  Census census;
  try {
    const int count = vendor.count_devices();
    for (int index = 0; index < count; ++index) census.names.push_back(fmt::format("{}:{}", vendor.name, index));
  } catch (const Error& error) {
    census.absence = fmt::format("{} is absent: {}", vendor.name, error.what());
  }
  return census;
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

  std::string absence;
  for (const gpu::Vendor* vendor : kVendors) {
    if (name.substr(0, name.find(':')) != vendor->name) continue;
    const Census census = census_of(*vendor);
    for (int index = 0; index < std::ssize(census.names); ++index) {
      if (name != census.names[index] && name != vendor->name) continue;
      return one_for_each(census.names[index], [&] { return open_gpu(*vendor, index); });
    }
    if (!census.absence.empty()) absence = fmt::format(" ({})", census.absence);
  }
  fail<DeviceError>("there is no device '{}'{}; there are {}", name, absence, fmt::join(device_names(), ", "));
}

std::vector<std::string> device_names() {
  std::vector<std::string> names = {"cpu", "reference"};
  for (const gpu::Vendor* vendor : kVendors) {
    for (std::string& name : census_of(*vendor).names) names.push_back(std::move(name));
  }
  return names;
}

std::vector<std::string> absent_back_ends() {
  std::vector<std::string> lines;
  if (kVendors.empty()) lines.emplace_back("cuda, hip and opencl are absent: this build has TREADLE_GPU off");
  for (const gpu::Vendor* vendor : kVendors) {
    if (Census census = census_of(*vendor); !census.absence.empty()) lines.push_back(std::move(census.absence));
  }
  return lines;
}

}  // namespace treadle

// The one place that names the back ends.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <mutex>

#include "backends/cpu/cpu_device.h"
#include "backends/gpu/cuda/cuda_driver.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/hip/hip_driver.h"
#include "backends/gpu/opencl/opencl_driver.h"
#include "backends/gpu/vulkan/vulkan_driver.h"
#include "backends/plugin/loader.h"
#include "backends/plugin/plugin_device.h"
#include "backends/reference/reference_device.h"
#include "base/fail.h"
#include "treadle/load_plugin.h"

namespace treadle {
namespace {

#if defined(TREADLE_GPU)
constexpr std::array kVendors = {&gpu::kCuda, &gpu::kHip, &gpu::kOpenCl, &gpu::kVulkan};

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

/// A vendor or a plug-in, whose devices are NAME:0 and so on.
struct Family {
  std::string name;
  /// Throws DeviceError, saying why there is none.
  std::function<int()> count_devices;
  std::function<std::unique_ptr<Device>(int index, const DeviceOptions& options)> open;
};

Family family_of(const gpu::Vendor& vendor) {
  return {vendor.name, vendor.count_devices, [&](int index, const DeviceOptions&) { return open_gpu(vendor, index); }};
}

Family family_of(const plugin::BackEnd& back_end) {
  return {back_end.name, [&] { return back_end.count_devices(); },
          [&](int index, const DeviceOptions& options) {
            return plugin::make_plugin_device(back_end, index, resolve_cpu_options(options).threads);
          }};
}

const gpu::Vendor* find_vendor(std::string_view name) {
  const auto* const found = std::ranges::find(kVendors, name, &gpu::Vendor::name);
  return found == kVendors.end() ? nullptr : *found;
}

bool is_built_in(std::string_view name) { return name == "cpu" || name == "reference" || find_vendor(name) != nullptr; }

plugin::Loader& plugins() {
  // Never destroyed, like the devices that refer to it.
  static auto* const loader = new plugin::Loader(is_built_in);
  return *loader;
}

std::optional<Family> find_family(std::string_view name) {
  if (const gpu::Vendor* vendor = find_vendor(name)) return family_of(*vendor);
  if (const plugin::BackEnd* back_end = plugins().find(name)) return family_of(*back_end);
  return std::nullopt;
}

std::vector<Family> all_families() {
  std::vector<Family> families;
  for (const gpu::Vendor* vendor : kVendors) families.push_back(family_of(*vendor));
  for (const plugin::BackEnd* back_end : plugins().all()) families.push_back(family_of(*back_end));
  return families;
}

/// A family's devices, or why there are none.
struct Census {
  std::vector<std::string> names;
  std::string absence;
};

Census census_of(const Family& family) {
  Census census;
  try {
    const int count = family.count_devices();
    for (int index = 0; index < count; ++index) census.names.push_back(fmt::format("{}:{}", family.name, index));
  } catch (const Error& error) {
    census.absence = fmt::format("{} is absent: {}", family.name, error.what());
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
  if (const std::optional<Family> family = find_family(name.substr(0, name.find(':')))) {
    const Census census = census_of(*family);
    for (int index = 0; index < std::ssize(census.names); ++index) {
      if (name != census.names[index] && name != family->name) continue;
      return one_for_each(census.names[index], [&] { return family->open(index, options); });
    }
    if (!census.absence.empty()) absence = fmt::format(" ({})", census.absence);
  } else {
    for (const std::string& refusal : plugins().refusals()) absence += fmt::format(" ({})", refusal);
  }
  fail<DeviceError>("there is no device '{}'{}; there are {}", name, absence, fmt::join(device_names(), ", "));
}

std::string load_plugin(const std::string& file) { return plugins().load(file).name; }

std::vector<std::string> device_names() {
  std::vector<std::string> names = {"cpu", "reference"};
  for (const Family& family : all_families()) {
    for (std::string& name : census_of(family).names) names.push_back(std::move(name));
  }
  return names;
}

std::vector<std::string> absent_back_ends() {
  std::vector<std::string> lines;
  if (kVendors.empty()) lines.emplace_back("cuda, hip, opencl and vulkan are absent: this build has TREADLE_GPU off");
  for (const Family& family : all_families()) {
    if (Census census = census_of(family); !census.absence.empty()) lines.push_back(std::move(census.absence));
  }
  for (std::string& refusal : plugins().refusals()) lines.push_back(std::move(refusal));
  return lines;
}

}  // namespace treadle

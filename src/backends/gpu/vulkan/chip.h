#pragma once

#include <cstdint>
#include <vector>

#include "backends/gpu/driver.h"
#include "backends/gpu/vulkan/api.h"

namespace treadle::gpu::vulkan {

/// A physical device that has all that the shaders need.
struct Chip {
  VkPhysicalDevice handle;
  /// Without a name.
  DriverInfo info;
  std::uint32_t queue_family;
  /// In one dispatch.
  std::int64_t most_groups;
  std::int64_t most_allocations;
  VkPhysicalDeviceMemoryProperties memory;
  /// The largest of the device's own, which holds the tensors.
  std::uint32_t heap;
};

/// Discrete GPUs first, and CPUs last. Throws DeviceError, saying why, if there is none.
std::vector<Chip> find_chips();

struct DeviceDestroyer {
  void operator()(VkDevice device) const { vk().DestroyDevice(device, nullptr); }
};

using OwnedDevice = std::unique_ptr<std::remove_pointer_t<VkDevice>, DeviceDestroyer>;

/// With one queue.
OwnedDevice open_chip(const Chip& chip);

}  // namespace treadle::gpu::vulkan

#include "backends/gpu/vulkan/chip.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/fail.h"

namespace treadle::gpu::vulkan {
namespace {

constexpr std::uint32_t kSharedBytes = 32 << 10;
/// That of the smallest group, which must be whole subgroups.
constexpr std::uint32_t kWidestSubgroup = 128;

/// It points into itself.
struct Features {
  Features() = default;
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  struct Need {
    const char* name;
    VkBool32* value;
  };

  std::array<Need, 11> needs() {
    return {{{"shaderInt8", &v12.shaderInt8},
             {"shaderInt16", &v10.features.shaderInt16},
             {"shaderInt64", &v10.features.shaderInt64},
             {"storageBuffer8BitAccess", &v12.storageBuffer8BitAccess},
             {"storageBuffer16BitAccess", &v11.storageBuffer16BitAccess},
             {"bufferDeviceAddress", &v12.bufferDeviceAddress},
             {"timelineSemaphore", &v12.timelineSemaphore},
             {"uniformBufferStandardLayout", &v12.uniformBufferStandardLayout},
             {"subgroupSizeControl", &v13.subgroupSizeControl},
             {"computeFullSubgroups", &v13.computeFullSubgroups},
             {"shaderIntegerDotProduct", &v13.shaderIntegerDotProduct}}};
  }

  VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &v13};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12};
  VkPhysicalDeviceFeatures2 v10{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
};

/// It is never destroyed.
VkInstance instance() {
  static VkInstance made = [] {
    const VkApplicationInfo application{
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "treadle", .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkInstance handle = nullptr;
    const VkResult result = vk().CreateInstance(&info, nullptr, &handle);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
      fail<DeviceError>("the Vulkan loader finds no driver; install one, such as mesa-vulkan-drivers");
    }
    check(result, "start");
    return handle;
  }();
  return made;
}

/// One without graphics if there is such, which leaves the screen responsive.
std::uint32_t compute_family(VkPhysicalDevice handle) {
  std::uint32_t count = 0;
  vk().GetPhysicalDeviceQueueFamilyProperties(handle, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vk().GetPhysicalDeviceQueueFamilyProperties(handle, &count, families.data());
  for (const VkQueueFlags unwanted : {VkQueueFlags{VK_QUEUE_GRAPHICS_BIT}, VkQueueFlags{0}}) {
    for (std::uint32_t family = 0; family < count; ++family) {
      if ((families[family].queueFlags & (VK_QUEUE_COMPUTE_BIT | unwanted)) == VK_QUEUE_COMPUTE_BIT) return family;
    }
  }
  throw DeviceError("a queue that computes");
}

/// Vulkan does not tell. They only decide how finely work is cut.
std::int64_t guessed_compute_units(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return 48;
  return type == VK_PHYSICAL_DEVICE_TYPE_CPU ? 2 : 8;
}

std::uint32_t largest_own_heap(const VkPhysicalDeviceMemoryProperties& memory) {
  const std::span heaps(memory.memoryHeaps, memory.memoryHeapCount);
  const auto own_size = [](const VkMemoryHeap& heap) {
    return (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0 ? heap.size : 0;
  };
  return static_cast<std::uint32_t>(std::ranges::max_element(heaps, {}, own_size) - heaps.begin());
}

/// Throws DeviceError, whose text is what the device lacks.
Chip examine(VkPhysicalDevice handle, const VkPhysicalDeviceProperties& v10) {
  if (v10.apiVersion < VK_API_VERSION_1_3) throw DeviceError("Vulkan 1.3");
  Features features;
  vk().GetPhysicalDeviceFeatures2(handle, &features.v10);
  for (const Features::Need need : features.needs()) {
    if (*need.value == VK_FALSE) throw DeviceError(need.name);
  }
  VkPhysicalDeviceVulkan13Properties v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, &v13};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &v12};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
  vk().GetPhysicalDeviceProperties2(handle, &all);
  if ((v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) == 0) throw DeviceError("subgroup shuffles");
  if (v12.shaderSignedZeroInfNanPreserveFloat32 == VK_FALSE) throw DeviceError("floats that keep infinities and NaN");
  if (v10.limits.maxComputeSharedMemorySize < kSharedBytes) throw DeviceError("32 kB of shared memory");
  if (std::min(v10.limits.maxComputeWorkGroupInvocations, v10.limits.maxComputeWorkGroupSize[0]) <
      Variant::kGroupSize) {
    throw DeviceError("groups of 256");
  }

  Chip chip{.handle = handle,
            .queue_family = compute_family(handle),
            .most_groups = v10.limits.maxComputeWorkGroupCount[0],
            .most_allocations = v10.limits.maxMemoryAllocationCount};
  vk().GetPhysicalDeviceMemoryProperties(handle, &chip.memory);
  chip.heap = largest_own_heap(chip.memory);
  const auto memory_bytes = static_cast<std::int64_t>(chip.memory.memoryHeaps[chip.heap].size);
  const VkDeviceSize largest =
      std::min({v11.maxMemoryAllocationSize, v13.maxBufferSize, static_cast<VkDeviceSize>(memory_bytes)});
  chip.info = {.description = fmt::format("{} ({})", v10.deviceName, v12.driverInfo),
               .memory_bytes = memory_bytes,
               // With room to align it, and for a driver's own padding.
               .largest_allocation = static_cast<std::int64_t>(largest) - (1 << 20),
               .target = {.language = Language::glsl,
                          .compute_units = guessed_compute_units(v10.deviceType),
                          .shared_bytes = kSharedBytes,
                          .subgroups = v13.maxSubgroupSize <= kWidestSubgroup &&
                                       v13.maxComputeWorkgroupSubgroups * v11.subgroupSize >= Variant::kGroupSize,
                          .byte_dots = true,
                          .cuts_loops = v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE},
               .captures = "Vulkan command buffers",
               .caches_kernels = true,
               .subgroup_width = static_cast<int>(v11.subgroupSize)};
  return chip;
}

}  // namespace

std::vector<Chip> find_chips() {
  std::uint32_t count = 0;
  // Finding none may be reported as an error.
  if (vk().EnumeratePhysicalDevices(instance(), &count, nullptr) != VK_SUCCESS) count = 0;
  std::vector<VkPhysicalDevice> handles(count);
  if (count > 0) check(vk().EnumeratePhysicalDevices(instance(), &count, handles.data()), "list its devices");
  handles.resize(count);

  std::vector<Chip> chips;
  std::string absence = "the Vulkan loader finds no device; install a driver, such as mesa-vulkan-drivers";
  for (VkPhysicalDevice handle : handles) {
    VkPhysicalDeviceProperties properties;
    vk().GetPhysicalDeviceProperties(handle, &properties);
    try {
      chips.push_back(examine(handle, properties));
    } catch (const DeviceError& lack) {
      absence = fmt::format("{} lacks {}", properties.deviceName, lack.what());
    }
  }
  if (chips.empty()) throw DeviceError(absence);
  std::ranges::stable_sort(chips, std::greater(), [](const Chip& chip) { return chip.info.target.compute_units; });
  return chips;
}

OwnedDevice open_chip(const Chip& chip) {
  Features features;
  for (const Features::Need need : features.needs()) *need.value = VK_TRUE;
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = chip.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.v10,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue};
  VkDevice device = nullptr;
  check(vk().CreateDevice(chip.handle, &info, nullptr, &device), "open a device");
  return OwnedDevice(device);
}

}  // namespace treadle::gpu::vulkan

#pragma once

// Vulkan 1.3, from its loader.

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <memory>
#include <type_traits>

namespace treadle::gpu::vulkan {

// clang-format off
#define TREADLE_VULKAN_FUNCTIONS(X) \
  X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory) X(BeginCommandBuffer) X(BindBufferMemory) \
  X(CmdBindDescriptorSets) X(CmdBindPipeline) X(CmdCopyBuffer) X(CmdDispatch) X(CmdPipelineBarrier) \
  X(CmdPushConstants) X(CreateBuffer) X(CreateCommandPool) X(CreateComputePipelines) X(CreateDescriptorPool) \
  X(CreateDescriptorSetLayout) X(CreateDevice) X(CreateInstance) X(CreatePipelineLayout) X(CreateSemaphore) \
  X(CreateShaderModule) X(DestroyBuffer) X(DestroyCommandPool) X(DestroyDescriptorPool) \
  X(DestroyDescriptorSetLayout) X(DestroyDevice) X(DestroyPipeline) X(DestroyPipelineLayout) X(DestroySemaphore) \
  X(DestroyShaderModule) X(EndCommandBuffer) X(EnumeratePhysicalDevices) X(FreeMemory) X(GetBufferDeviceAddress) \
  X(GetBufferMemoryRequirements) X(GetDeviceQueue) X(GetPhysicalDeviceFeatures2) \
  X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) \
  X(GetPhysicalDeviceQueueFamilyProperties) X(MapMemory) X(QueueSubmit) X(ResetCommandPool) X(UpdateDescriptorSets) \
  X(WaitSemaphores)
// clang-format on

struct Api {
#define TREADLE_DECLARE(name) PFN_vk##name name;
  TREADLE_VULKAN_FUNCTIONS(TREADLE_DECLARE)
#undef TREADLE_DECLARE
};

/// Throws DeviceError if there is no loader.
const Api& vk();

/// Throws MemoryError or DeviceError, saying that Vulkan could not do `action`.
void check(VkResult result, const char* action);

template <class Object>
struct Destroyer {
  VkDevice device = nullptr;
  void (*destroy)(VkDevice, Object, const VkAllocationCallbacks*) = nullptr;

  void operator()(Object object) const { destroy(device, object, nullptr); }
};

/// An object of a device, which no queued work may use when it is destroyed.
template <class Object>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, Destroyer<Object>>;

template <class Object, class Info>
Owned<Object> create(VkDevice device, VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Object*),
                     void (*destroy)(VkDevice, Object, const VkAllocationCallbacks*),
                     const std::type_identity_t<Info>& info, const char* action) {
  Object object = nullptr;
  check(make(device, &info, nullptr, &object), action);
  return {object, {device, destroy}};
}

}  // namespace treadle::gpu::vulkan

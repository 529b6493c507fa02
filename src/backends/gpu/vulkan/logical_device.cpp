#include "backends/gpu/vulkan/logical_device.h"

#include <initializer_list>
#include <limits>

#include "base/fail.h"

namespace treadle::gpu::vulkan {
namespace {

/// The first of the allowed types that has the first of these properties that any has. Vulkan lists the faster first.
std::uint32_t memory_type(const Chip& chip, std::uint32_t allowed,
                          std::initializer_list<VkMemoryPropertyFlags> wishes) {
  for (const VkMemoryPropertyFlags wish : wishes) {
    for (std::uint32_t type = 0; type < chip.memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 && (chip.memory.memoryTypes[type].propertyFlags & wish) == wish) return type;
    }
  }
  throw DeviceError("Vulkan has no kind of memory for a buffer");
}

/// Those of the allowed types, or all of them if there are none.
std::uint32_t types_in_own_heap(const Chip& chip, std::uint32_t allowed) {
  std::uint32_t own = 0;
  for (std::uint32_t type = 0; type < chip.memory.memoryTypeCount; ++type) {
    if (chip.memory.memoryTypes[type].heapIndex == chip.heap) own |= 1U << type;
  }
  return (allowed & own) != 0 ? allowed & own : allowed;
}

}  // namespace

LogicalDevice::LogicalDevice(const Chip& chip) : chip_(chip), device_(open_chip(chip)) {
  vk().GetDeviceQueue(handle(), chip.queue_family, 0, &queue_);

  const VkSemaphoreTypeCreateInfo timeline{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                           .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  timeline_ = create(handle(), vk().CreateSemaphore, vk().DestroySemaphore,
                     {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &timeline}, "make a semaphore");

  const VkDescriptorSetLayoutBinding parameters{.descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC,
                                                .descriptorCount = 1,
                                                .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
  set_layout_ = create(
      handle(), vk().CreateDescriptorSetLayout, vk().DestroyDescriptorSetLayout,
      {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 1, .pBindings = &parameters},
      "make a layout");

  VkDescriptorSetLayout set = set_layout();
  const VkPushConstantRange context{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Context)};
  pipeline_layout_ = create(handle(), vk().CreatePipelineLayout, vk().DestroyPipelineLayout,
                            {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                             .setLayoutCount = 1,
                             .pSetLayouts = &set,
                             .pushConstantRangeCount = 1,
                             .pPushConstantRanges = &context},
                            "make a layout");
}

std::uint64_t LogicalDevice::submit(VkCommandBuffer buffer) {
  const std::uint64_t value = last_submitted_ + 1;
  VkSemaphore semaphore = timeline_.get();
  const VkTimelineSemaphoreSubmitInfo values{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                             .signalSemaphoreValueCount = 1,
                                             .pSignalSemaphoreValues = &value};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &values,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &buffer,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &semaphore};
  check(vk().QueueSubmit(queue_, 1, &info, nullptr), "submit its work");
  return last_submitted_ = value;
}

VkResult LogicalDevice::wait(std::uint64_t value) const noexcept {
  VkSemaphore semaphore = timeline_.get();
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &semaphore,
                                 .pValues = &value};
  return vk().WaitSemaphores(handle(), &info, std::numeric_limits<std::uint64_t>::max());
}

std::shared_ptr<const int> LogicalDevice::allocation_ticket() const {
  if (ticket_.use_count() > chip_.most_allocations) {
    fail<MemoryError>("out of memory: this Vulkan driver allows {} allocations", chip_.most_allocations);
  }
  return ticket_;
}

Allocation::Allocation(const LogicalDevice& device, std::int64_t bytes, Place place)
    : ticket_(device.allocation_ticket()) {
  const bool is_on_host = place == Place::host;
  const VkBufferUsageFlags use = is_on_host
                                     ? VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
                                     : VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  buffer_ = create(device.handle(), vk().CreateBuffer, vk().DestroyBuffer,
                   {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                    .size = static_cast<VkDeviceSize>(bytes),
                    .usage = use | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT},
                   "make a buffer");

  VkMemoryRequirements needs;
  vk().GetBufferMemoryRequirements(device.handle(), buffer(), &needs);
  constexpr VkMemoryPropertyFlags kMapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const std::uint32_t type =
      is_on_host
          ? memory_type(device.chip(), needs.memoryTypeBits, {kMapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kMapped})
          : memory_type(device.chip(), types_in_own_heap(device.chip(), needs.memoryTypeBits),
                        {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT});
  const VkMemoryAllocateFlagsInfo addressed{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                            .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  memory_ =
      create(device.handle(), vk().AllocateMemory, vk().FreeMemory,
             {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, is_on_host ? nullptr : &addressed, needs.size, type}, "allocate");
  check(vk().BindBufferMemory(device.handle(), buffer(), memory_.get(), 0), "give a buffer its memory");

  if (is_on_host) {
    check(vk().MapMemory(device.handle(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapped_), "map memory");
  } else {
    const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer()};
    address_ = vk().GetBufferDeviceAddress(device.handle(), &info);
  }
}

}  // namespace treadle::gpu::vulkan

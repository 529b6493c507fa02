#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/gpu/vulkan/logical_device.h"

namespace treadle::gpu::vulkan {

/// A place in a buffer.
struct Spot {
  VkBuffer buffer;
  VkDeviceSize offset;
};

/// One command buffer, whose commands run one after the other, and host memory for their parameters and transfers.
class Commands {
 public:
  /// What a launch needs of that memory. Its binding reaches so far, whatever the call's size.
  static constexpr std::int64_t kLaunchBytes = kMostRegions * sizeof(VkDeviceAddress) + Dispatch::kParameterBytes;

  Commands(const LogicalDevice& device, std::int64_t bytes);

  /// Forgets all earlier commands, which must have run.
  void begin(VkCommandBufferUsageFlags use);
  VkCommandBuffer end();

  std::int64_t free_bytes() const { return bytes_ - used_; }

  void launch(VkPipeline pipeline, std::span<const VkDeviceAddress> operands, const Dispatch& dispatch);
  void copy(Spot source, Spot destination, std::int64_t bytes);
  void upload(std::span<const std::byte> bytes, Spot destination);
  /// Gives where the bytes will be once the commands have run, until the next begin().
  const std::byte* download(Spot source, std::int64_t bytes);

 private:
  Spot take(std::int64_t bytes);
  void wait_for_earlier(VkPipelineStageFlags stages, VkAccessFlags accesses);
  void wait_for_earlier();

  const LogicalDevice& device_;
  std::int64_t bytes_;
  std::int64_t used_ = 0;
  Allocation memory_;
  Owned<VkDescriptorPool> set_pool_;
  Owned<VkCommandPool> pool_;
  VkDescriptorSet set_ = nullptr;
  VkCommandBuffer buffer_ = nullptr;
};

}  // namespace treadle::gpu::vulkan

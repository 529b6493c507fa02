#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/gpu/vulkan/chip.h"

namespace treadle::gpu::vulkan {

/// An open chip, its one queue, and the layout that all its pipelines have: a Context as push constants, and a uniform
/// buffer with the operands' addresses and then the call.
class LogicalDevice {
 public:
  explicit LogicalDevice(const Chip& chip);

  const Chip& chip() const { return chip_; }
  VkDevice handle() const { return device_.get(); }
  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
  VkPipelineLayout pipeline_layout() const { return pipeline_layout_.get(); }

  /// Gives the value that the timeline semaphore takes when it has run.
  std::uint64_t submit(VkCommandBuffer buffer);
  std::uint64_t last_submitted() const { return last_submitted_; }

  /// Any thread may wait for the timeline.
  VkResult wait(std::uint64_t value) const noexcept;

  /// Each allocation holds a copy while it lives. Throws MemoryError at the driver's limit, which need not tell.
  std::shared_ptr<const int> allocation_ticket() const;

 private:
  Chip chip_;
  OwnedDevice device_;
  VkQueue queue_ = nullptr;
  Owned<VkSemaphore> timeline_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> pipeline_layout_;
  std::uint64_t last_submitted_ = 0;
  std::shared_ptr<const int> ticket_ = std::make_shared<const int>();
};

/// A buffer with memory of its own.
class Allocation {
 public:
  enum class Place : std::uint8_t { device, host };

  Allocation(const LogicalDevice& device, std::int64_t bytes, Place place);

  VkBuffer buffer() const { return buffer_.get(); }
  /// The first is only for memory on the device, and the second for that on the host, which is coherent.
  VkDeviceAddress address() const { return address_; }
  std::byte* mapped() const { return static_cast<std::byte*>(mapped_); }

 private:
  std::shared_ptr<const int> ticket_;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  VkDeviceAddress address_ = 0;
  void* mapped_ = nullptr;
};

}  // namespace treadle::gpu::vulkan

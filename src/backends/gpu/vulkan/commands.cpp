#include "backends/gpu/vulkan/commands.h"

#include <algorithm>
#include <cstring>

#include "base/copy_bytes.h"
#include "base/sizes.h"

namespace treadle::gpu::vulkan {
namespace {

/// No device asks for more of a uniform buffer's offset.
constexpr std::int64_t kOffsetAlignment = 256;
constexpr std::size_t kCallOffset = kMostRegions * sizeof(VkDeviceAddress);
constexpr VkPipelineStageFlags kOwnStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

}  // namespace

Commands::Commands(const LogicalDevice& device, std::int64_t bytes)
    : device_(device), bytes_(bytes), memory_(device, bytes, Allocation::Place::host) {
  const VkDescriptorPoolSize one{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};
  set_pool_ = create(
      device.handle(), vk().CreateDescriptorPool, vk().DestroyDescriptorPool,
      {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &one},
      "make a pool of descriptors");
  VkDescriptorSetLayout layout = device.set_layout();
  const VkDescriptorSetAllocateInfo set{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, set_pool_.get(), 1,
                                        &layout};
  check(vk().AllocateDescriptorSets(device.handle(), &set, &set_), "make a descriptor");
  const VkDescriptorBufferInfo parameters{memory_.buffer(), 0, kLaunchBytes};
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = set_,
                                   .descriptorCount = 1,
                                   .descriptorType = one.type,
                                   .pBufferInfo = &parameters};
  vk().UpdateDescriptorSets(device.handle(), 1, &write, 0, nullptr);

  pool_ = create(device.handle(), vk().CreateCommandPool, vk().DestroyCommandPool,
                 {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = device.chip().queue_family},
                 "make a pool of commands");
  const VkCommandBufferAllocateInfo buffer{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_.get(),
                                           VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  check(vk().AllocateCommandBuffers(device.handle(), &buffer, &buffer_), "make a command buffer");
}

void Commands::begin(VkCommandBufferUsageFlags use) {
  check(vk().ResetCommandPool(device_.handle(), pool_.get(), 0), "reset its commands");
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, .flags = use};
  check(vk().BeginCommandBuffer(buffer_, &info), "begin its commands");
  used_ = 0;
}

VkCommandBuffer Commands::end() {
  check(vk().EndCommandBuffer(buffer_), "record its commands");
  return buffer_;
}

Spot Commands::take(std::int64_t bytes) {
  const Spot spot{memory_.buffer(), static_cast<VkDeviceSize>(used_)};
  used_ += round_up(bytes, kOffsetAlignment);
  return spot;
}

/// A barrier also covers what was submitted before this buffer.
void Commands::wait_for_earlier(VkPipelineStageFlags stages, VkAccessFlags accesses) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, accesses};
  vk().CmdPipelineBarrier(buffer_, kOwnStages, stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void Commands::wait_for_earlier() {
  wait_for_earlier(kOwnStages, kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT);
}

void Commands::launch(VkPipeline pipeline, std::span<const VkDeviceAddress> operands, const Dispatch& dispatch) {
  const auto offset = static_cast<std::uint32_t>(take(std::int64_t{kCallOffset} + std::ssize(dispatch.call)).offset);
  std::memcpy(memory_.mapped() + offset, operands.data(), operands.size_bytes());
  copy_bytes(dispatch.call, memory_.mapped() + offset + kCallOffset);

  wait_for_earlier();
  vk().CmdBindPipeline(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vk().CmdBindDescriptorSets(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, device_.pipeline_layout(), 0, 1, &set_, 1,
                             &offset);
  const std::int64_t most = device_.chip().most_groups;
  for (std::int64_t first = 0; first < dispatch.groups; first += most) {
    const Context context{dispatch.context.first_group + first, dispatch.context.step};
    vk().CmdPushConstants(buffer_, device_.pipeline_layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(context),
                          &context);
    vk().CmdDispatch(buffer_, static_cast<std::uint32_t>(std::min(most, dispatch.groups - first)), 1, 1);
  }
}

void Commands::copy(Spot source, Spot destination, std::int64_t bytes) {
  wait_for_earlier();
  const VkBufferCopy range{source.offset, destination.offset, static_cast<VkDeviceSize>(bytes)};
  vk().CmdCopyBuffer(buffer_, source.buffer, destination.buffer, 1, &range);
}

void Commands::upload(std::span<const std::byte> bytes, Spot destination) {
  const Spot staged = take(std::ssize(bytes));
  copy_bytes(bytes, memory_.mapped() + staged.offset);
  copy(staged, destination, std::ssize(bytes));
}

const std::byte* Commands::download(Spot source, std::int64_t bytes) {
  const Spot staged = take(bytes);
  copy(source, staged, bytes);
  wait_for_earlier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  return memory_.mapped() + staged.offset;
}

}  // namespace treadle::gpu::vulkan

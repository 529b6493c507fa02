// Failures that lavapipe never has, planted in the table of Vulkan's functions.

#include <gtest/gtest.h>

#include <array>
#include <utility>

#include "backends/gpu/needs_vulkan.h"
#include "backends/gpu/vulkan/api.h"
#include "support/errors.h"

namespace treadle::test {
namespace {

using VulkanFaults = NeedsVulkan;

TEST_F(VulkanFaults, AfterAFailedSubmissionNothingStaleIsRead) {
  const std::unique_ptr<gpu::Driver> driver = gpu::kVulkan.open(0);
  const std::unique_ptr<gpu::Memory> memory = driver->allocate(8);
  std::array bytes = {std::byte{1}};
  driver->upload(bytes, {memory.get(), 0});

  auto& submit = const_cast<gpu::vulkan::Api&>(gpu::vulkan::vk()).QueueSubmit;
  const auto real = std::exchange(
      submit, [](VkQueue, std::uint32_t, const VkSubmitInfo*, VkFence) { return VK_ERROR_OUT_OF_DEVICE_MEMORY; });
  EXPECT_THROW(driver->finish(), MemoryError);
  submit = real;
  EXPECT_TRUE(throws<DeviceError>([&] { driver->download({memory.get(), 0}, bytes); }, {"lost work"}));
}

}  // namespace
}  // namespace treadle::test

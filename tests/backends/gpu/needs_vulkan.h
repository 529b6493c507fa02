#pragma once

#include <gtest/gtest.h>

#include "backends/gpu/vulkan/vulkan_driver.h"

namespace treadle::test {

/// Skips its test if there is no Vulkan device.
class NeedsVulkan : public testing::Test {
 protected:
  void SetUp() override {
    try {
      gpu::kVulkan.count_devices();
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }
};

}  // namespace treadle::test

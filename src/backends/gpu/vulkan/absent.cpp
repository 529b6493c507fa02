#include "backends/gpu/vulkan/vulkan_driver.h"

namespace treadle::gpu {
namespace {

int count_devices() {
  throw DeviceError("this build lacks its shaders; install glslc and libvulkan-dev, and run CMake again");
}

}  // namespace

const Vendor kVulkan{"vulkan", count_devices, nullptr};

}  // namespace treadle::gpu

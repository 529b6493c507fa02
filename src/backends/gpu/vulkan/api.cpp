#include "backends/gpu/vulkan/api.h"

#include "base/fail.h"
#include "base/shared_library.h"

namespace treadle::gpu::vulkan {

const Api& vk() {
  static Api loaded = [] {
    const SharedLibrary library({"libvulkan.so.1"});
    Api functions{};
#define TREADLE_BIND(name) library.bind(functions.name, "vk" #name);
    TREADLE_VULKAN_FUNCTIONS(TREADLE_BIND)
#undef TREADLE_BIND
    return functions;
  }();
  return loaded;
}

void check(VkResult result, const char* action) {
  if (result >= VK_SUCCESS) return;
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
      result == VK_ERROR_TOO_MANY_OBJECTS) {
    fail<MemoryError>("out of memory: Vulkan could not {} (error {})", action, static_cast<int>(result));
  }
  fail<DeviceError>("Vulkan could not {} (error {})", action, static_cast<int>(result));
}

}  // namespace treadle::gpu::vulkan

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace treadle::gpu::vulkan {

struct Shader {
  /// As to_string() gives it, without its constants.
  std::string_view variant;
  /// By KERNEL_NUMBER, and then empty.
  std::array<std::string_view, 8> kernels;
  std::span<const std::uint32_t> words;
};

/// write_shaders.cpp writes the definition.
std::span<const Shader> built_in_shaders();

}  // namespace treadle::gpu::vulkan

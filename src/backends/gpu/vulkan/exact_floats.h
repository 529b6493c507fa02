#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace treadle::gpu::vulkan {

/// The SPIR-V of a shader, in which no arithmetic on floats may be contracted or reordered. GLSL can ask for that only
/// variable by variable. A driver may not assume that floats are finite either.
std::vector<std::uint32_t> with_exact_floats(std::span<const std::uint32_t> words);

}  // namespace treadle::gpu::vulkan

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "backends/cpu/context.h"

namespace treadle::cpu_backend {

/// The most that a piece of any operand takes.
inline constexpr std::int64_t kPieceBytes = 4096;

/// The same part of each operand, without gaps.
struct Pieces {
  std::array<const std::byte*, 3> inputs{};
  std::array<std::byte*, 2> outputs{};
  std::int64_t count = 0;

  const float* floats(int input) const { return reinterpret_cast<const float*>(inputs[input]); }
  float* results(int output = 0) const { return reinterpret_cast<float*>(outputs[output]); }
};

/// What a loop is given in place of f16 and bf16. Other types come as they are stored.
enum class NarrowFloats : std::uint8_t { widened, stored };

/// A kernel that calls `loop` for each piece of operands of one shape. The inputs may have any strides, and the outputs
/// are dense.
std::unique_ptr<Kernel> elementwise_kernel(const Context& context, const NodeSpec& spec,
                                           std::function<void(const Pieces&)> loop,
                                           NarrowFloats narrow_floats = NarrowFloats::widened);

}  // namespace treadle::cpu_backend

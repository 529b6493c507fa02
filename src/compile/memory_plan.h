#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace treadle {

/// Memory that is in use from one step to another, both included.
struct Lifetime {
  std::int64_t bytes;
  std::size_t first_step;
  std::size_t last_step;
};

struct MemoryPlan {
  /// One for each lifetime, aligned to 64 bytes.
  std::vector<std::int64_t> offsets;
  std::int64_t bytes = 0;
};

/// Places the lifetimes, given in order of their first step, so that no two that are in use together share a byte.
MemoryPlan plan_memory(std::span<const Lifetime> lifetimes);

}  // namespace treadle

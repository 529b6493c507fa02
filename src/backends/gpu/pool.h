#pragma once

#include <cstdint>
#include <memory>

#include "backends/gpu/driver.h"
#include "backends/gpu/settings.h"

namespace treadle::gpu {

/// Hands out a driver's memory. The queue works in order, so what is given back can be handed out again at once.
class Pool : public Handle {
 public:
  /// At least one byte, aligned to Memory::kAlignment. Throws MemoryError.
  virtual Region take(std::int64_t bytes) = 0;

  /// With the size that it was taken for.
  virtual void give_back(Region region, std::int64_t bytes) noexcept = 0;
};

std::unique_ptr<Pool> make_pool(Driver& driver, const Settings& settings);

}  // namespace treadle::gpu

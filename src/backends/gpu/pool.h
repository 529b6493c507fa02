#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "backends/gpu/driver.h"
#include "backends/gpu/settings.h"

namespace treadle::gpu {

/// In bytes, but for the last.
struct PoolStatistics {
  std::int64_t in_use = 0;
  /// Taken from the driver, whether in use or idle.
  std::int64_t held = 0;
  std::int64_t peak_held = 0;
  /// Each mapping of a page counts as one.
  std::int64_t driver_allocations = 0;

  std::int64_t idle() const { return held - in_use; }
};

/// Hands out a driver's memory. The queue works in order, so what is given back can be handed out again at once.
///
/// Memory goes back to the driver only inside these calls. They need the runtime's mutex, which a capture holds from
/// start to end, so that never happens during one.
class Pool : public Handle {
 public:
  /// Such as "best fit".
  virtual std::string_view name() const = 0;

  /// At least one byte, aligned to Memory::kAlignment. Throws MemoryError only if trimming does not help.
  Region take(std::int64_t bytes);

  /// With the size that it was taken for. Trims if too much is then idle, unless the settings forbid it.
  void give_back(Region region, std::int64_t bytes) noexcept;

  /// Gives the driver all the idle memory that can be parted from what is in use.
  void trim();

  const PoolStatistics& statistics() const { return statistics_; }

  /// What could still be taken.
  std::int64_t free_bytes() const;

 protected:
  Pool(Allocator& driver, const Settings& settings) : driver_(driver), trims_(settings.trim) {}

  Allocator& driver() const { return driver_; }

  // What a kind of pool does. A failed find() may leave more memory idle than there was, but none in use.
  virtual Region find(std::int64_t bytes) = 0;
  virtual void keep(Region region, std::int64_t bytes) = 0;
  virtual void release_idle(std::int64_t down_to) = 0;

  /// Throws MemoryError if holding so much more would exceed the device, which some drivers notice only at a launch.
  void require_room(std::int64_t bytes) const;
  /// Allocates, and notes that.
  std::unique_ptr<Memory> obtain(std::int64_t bytes);
  void note_obtained(std::int64_t bytes);
  void note_released(std::int64_t bytes) { statistics_.held -= bytes; }

 private:
  Region find_or_trim(std::int64_t bytes);
  void trim_to(std::int64_t idle_bytes);
  void log_statistics(std::string_view event) const;

  Allocator& driver_;
  bool trims_;
  PoolStatistics statistics_;
};

/// The kind that the settings ask for. Best fit stands in for growing where the driver has no virtual memory.
std::unique_ptr<Pool> make_pool(Allocator& driver, const Settings& settings);

}  // namespace treadle::gpu

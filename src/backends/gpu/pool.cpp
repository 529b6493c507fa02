#include "backends/gpu/pool.h"

#include <algorithm>
#include <exception>

#include "backends/gpu/pools/kinds.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/sizes.h"

namespace treadle::gpu {
namespace {

/// A pool is trimmed when more than one part in so many of the device's memory lies idle in it.
constexpr std::int64_t kIdleShare = 16;

}  // namespace

Region Pool::take(std::int64_t bytes) {
  const DriverInfo& info = driver_.info();
  if (bytes > info.memory_bytes) {
    fail<MemoryError>("out of memory: {} was asked for {}, but has only {}", info.name, format_bytes(bytes),
                      format_bytes(info.memory_bytes));
  }
  const std::int64_t allocations = statistics_.driver_allocations;
  const Region region = find_or_trim(bytes);
  statistics_.in_use += bytes;
  if (statistics_.driver_allocations != allocations) log_statistics("grew");
  return region;
}

Region Pool::find_or_trim(std::int64_t bytes) {
  try {
    return find(bytes);
  } catch (const MemoryError&) {
    trim();
  }
  // A driver may keep what was released until the work that uses it is done.
  driver_.finish();
  try {
    return find(bytes);
  } catch (const MemoryError& error) {
    trim();
    const DriverInfo& info = driver_.info();
    fail<MemoryError>("out of memory: {} was asked for {}, with {} of its {} in use and {} held: {}", info.name,
                      format_bytes(bytes), format_bytes(statistics_.in_use), format_bytes(info.memory_bytes),
                      format_bytes(statistics_.held), error.what());
  }
}

void Pool::give_back(Region region, std::int64_t bytes) noexcept {
  try {
    statistics_.in_use -= bytes;
    keep(region, bytes);
    // Down to half, so that the next trim is some way off.
    const std::int64_t allowed = driver_.info().memory_bytes / kIdleShare;
    if (trims_ && statistics_.idle() > allowed) trim_to(allowed / 2);
  } catch (const std::exception& error) {
    // The memory goes with the pool, and a lost device is reported by its next call.
    log(LogLevel::debug, "{}: the pool could not be trimmed: {}", driver_.info().name, error.what());
  }
}

void Pool::trim() { trim_to(0); }

void Pool::trim_to(std::int64_t idle_bytes) {
  const std::int64_t held = statistics_.held;
  release_idle(idle_bytes);
  if (statistics_.held != held) log_statistics("was trimmed");
}

std::int64_t Pool::free_bytes() const {
  const std::int64_t free = driver_.free_bytes();
  return free < 0 ? driver_.info().memory_bytes - statistics_.in_use : free + statistics_.idle();
}

void Pool::require_room(std::int64_t bytes) const {
  if (bytes > driver_.info().memory_bytes - statistics_.held) fail<MemoryError>("there is no room for that");
}

std::unique_ptr<Memory> Pool::obtain(std::int64_t bytes) {
  const std::int64_t largest = driver_.info().largest_allocation;
  if (bytes > largest) fail<MemoryError>("it allocates at most {} at once", format_bytes(largest));
  require_room(bytes);
  std::unique_ptr<Memory> memory = driver_.allocate(bytes);
  note_obtained(bytes);
  return memory;
}

void Pool::note_obtained(std::int64_t bytes) {
  statistics_.held += bytes;
  statistics_.peak_held = std::max(statistics_.peak_held, statistics_.held);
  ++statistics_.driver_allocations;
}

void Pool::log_statistics(std::string_view event) const {
  if (!log_enabled(LogLevel::debug)) return;
  log(LogLevel::debug, "{}: the pool {}: {} in use, {} held, {} at the peak, {} allocations by the driver",
      driver_.info().name, event, format_bytes(statistics_.in_use), format_bytes(statistics_.held),
      format_bytes(statistics_.peak_held), statistics_.driver_allocations);
}

std::unique_ptr<Pool> make_pool(Allocator& driver, const Settings& settings) {
  if (settings.pool == PoolKind::none) return make_no_pool(driver, settings);
  if (settings.pool == PoolKind::fixed_slots) return make_fixed_slots_pool(driver, settings);
  std::unique_ptr<Pool> pool = settings.pool == PoolKind::growing ? make_growing_pool(driver, settings) : nullptr;
  return pool != nullptr ? std::move(pool) : make_best_fit_pool(driver, settings);
}

}  // namespace treadle::gpu

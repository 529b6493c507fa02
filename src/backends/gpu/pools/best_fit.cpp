#include <algorithm>
#include <map>
#include <utility>

#include "backends/gpu/pools/free_runs.h"
#include "backends/gpu/pools/kinds.h"
#include "treadle/error.h"

namespace treadle::gpu {
namespace {

/// No request lies in a slab more than so many times its size, unless that is as small as a shared one. Otherwise a
/// small and lasting buffer could keep a huge slab from being trimmed.
constexpr std::int64_t kLargestSlabRatio = 4;

/// Requests of up to one part in so many of a shared slab get such a slab, so that little is lost at its end.
constexpr std::int64_t kSharedSlabParts = 8;

std::int64_t shared_slab_bytes(const DriverInfo& info) {
  const std::int64_t bytes = std::min({std::int64_t{16} << 20, info.memory_bytes / 128, info.largest_allocation});
  return bytes / Memory::kAlignment * Memory::kAlignment;
}

class BestFitPool final : public Pool {
 public:
  BestFitPool(Allocator& driver, const Settings& settings)
      : Pool(driver, settings), shared_bytes_(shared_slab_bytes(driver.info())) {}

  std::string_view name() const override { return "best fit"; }

 private:
  struct Slab {
    std::unique_ptr<Memory> memory;
    std::int64_t bytes;
  };

  Region find(std::int64_t bytes) override {
    bytes = aligned(bytes);
    const std::int64_t largest_slab = std::max(shared_bytes_, kLargestSlabRatio * bytes);
    const auto suits = [&](Memory* memory) { return slabs_.at(memory).bytes <= largest_slab; };
    if (const std::optional<Region> region = free_.cut(bytes, suits)) return *region;
    try {
      add_slab(bytes <= shared_bytes_ / kSharedSlabParts ? shared_bytes_ : bytes);
    } catch (const MemoryError&) {
      // When memory is short, any place in a slab that cannot be trimmed will do, or a slab with nothing to spare.
      const auto is_in_use = [&](Memory* memory) { return !is_idle(slabs_.at(memory)); };
      if (const std::optional<Region> region = free_.cut(bytes, is_in_use)) return *region;
      add_slab(bytes);
    }
    return *free_.cut(bytes, suits);
  }

  void keep(Region region, std::int64_t bytes) override { free_.add(region, aligned(bytes)); }

  void release_idle(std::int64_t down_to) override {
    for (auto entry = slabs_.begin(); entry != slabs_.end() && statistics().idle() > down_to;) {
      const auto& [memory, slab] = *entry;
      if (is_idle(slab)) {
        free_.remove({memory, 0});
        note_released(slab.bytes);
        entry = slabs_.erase(entry);
      } else {
        ++entry;
      }
    }
  }

  bool is_idle(const Slab& slab) const { return free_.length_at({slab.memory.get(), 0}) == slab.bytes; }

  void add_slab(std::int64_t bytes) {
    Slab slab{obtain(bytes), bytes};
    Memory* const memory = slab.memory.get();
    slabs_.emplace(memory, std::move(slab));
    free_.add({memory, 0}, bytes);
  }

  std::int64_t shared_bytes_;
  std::map<Memory*, Slab> slabs_;
  FreeRuns free_;
};

}  // namespace

std::unique_ptr<Pool> make_best_fit_pool(Allocator& driver, const Settings& settings) {
  return std::make_unique<BestFitPool>(driver, settings);
}

}  // namespace treadle::gpu

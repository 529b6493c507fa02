// The pools in which each request has an allocation to itself.

#include <map>
#include <utility>
#include <vector>

#include "backends/gpu/pools/free_runs.h"
#include "backends/gpu/pools/kinds.h"

namespace treadle::gpu {
namespace {

constexpr std::size_t kSlots = 256;

class SlotsPool final : public Pool {
 public:
  SlotsPool(Allocator& driver, const Settings& settings, std::size_t slots) : Pool(driver, settings), slots_(slots) {
    idle_.reserve(slots + 1);
  }

  std::string_view name() const override { return slots_ == 0 ? "none" : "fixed slots"; }

 private:
  struct Allocation {
    std::unique_ptr<Memory> memory;
    std::int64_t bytes;
  };

  Region find(std::int64_t bytes) override {
    Allocation allocation = reuse(bytes);
    if (allocation.memory == nullptr) {
      allocation.bytes = slots_ == 0 ? bytes : aligned(bytes);
      allocation.memory = obtain(allocation.bytes);
    }
    Memory* const memory = allocation.memory.get();
    in_use_.emplace(memory, std::move(allocation));
    return {memory, 0};
  }

  /// The smallest idle allocation that fits with at most a quarter to spare, if there is one.
  Allocation reuse(std::int64_t bytes) {
    auto best = idle_.end();
    for (auto slot = idle_.begin(); slot != idle_.end(); ++slot) {
      const bool fits = bytes <= slot->bytes && slot->bytes <= aligned(bytes + bytes / 4);
      if (fits && (best == idle_.end() || slot->bytes < best->bytes)) best = slot;
    }
    if (best == idle_.end()) return {};
    Allocation allocation = std::move(*best);
    idle_.erase(best);
    return allocation;
  }

  void keep(Region region, std::int64_t /*bytes*/) override {
    idle_.push_back(std::move(in_use_.extract(region.memory).mapped()));
    if (idle_.size() > slots_) release_oldest();
  }

  void release_idle(std::int64_t down_to) override {
    while (!idle_.empty() && statistics().idle() > down_to) release_oldest();
  }

  void release_oldest() {
    note_released(idle_.front().bytes);
    idle_.erase(idle_.begin());
  }

  std::size_t slots_;
  std::map<Memory*, Allocation> in_use_;
  /// In the order in which they came back.
  std::vector<Allocation> idle_;
};

}  // namespace

std::unique_ptr<Pool> make_fixed_slots_pool(Allocator& driver, const Settings& settings) {
  return std::make_unique<SlotsPool>(driver, settings, kSlots);
}

std::unique_ptr<Pool> make_no_pool(Allocator& driver, const Settings& settings) {
  return std::make_unique<SlotsPool>(driver, settings, 0);
}

}  // namespace treadle::gpu

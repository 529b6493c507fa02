#include "compile/memory_plan.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/sizes.h"

namespace treadle {
namespace {

constexpr std::int64_t kUnbounded = std::numeric_limits<std::int64_t>::max() / 2;

/// Takes the lowest gap that fits, which keeps the same few addresses warm from layer to layer.
class Gaps {
 public:
  Gaps() { add(0, kUnbounded); }

  std::int64_t take(std::int64_t bytes) {
    // Only the lowest gap of each size is looked at: a long graph leaves many gaps, but of few sizes.
    std::int64_t offset = kUnbounded;
    for (auto gap = by_size_.lower_bound({bytes, 0}); gap != by_size_.end();
         gap = by_size_.lower_bound({gap->first + 1, 0})) {
      offset = std::min(offset, gap->second);
    }
    if (offset == kUnbounded) {
      fail<MemoryError>("out of memory: a program's intermediate values exceed the address space");
    }
    const std::int64_t size = remove(offset);
    if (size > bytes) add(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t bytes) {
    if (sizes_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (const auto next = sizes_.lower_bound(offset); next != sizes_.begin()) {
      if (const auto [start, size] = *std::prev(next); start + size == offset) {
        offset = start;
        bytes += remove(start);
      }
    }
    add(offset, bytes);
  }

 private:
  void add(std::int64_t offset, std::int64_t size) {
    sizes_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  /// Returns the gap's size.
  std::int64_t remove(std::int64_t offset) {
    const std::int64_t size = sizes_.extract(offset).mapped();
    by_size_.erase({size, offset});
    return size;
  }

  /// By offset.
  std::map<std::int64_t, std::int64_t> sizes_;
  /// Sizes and offsets.
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
};

}  // namespace

MemoryPlan plan_memory(std::span<const Lifetime> lifetimes) {
  const auto size = [&](std::size_t index) { return round_up(std::min(lifetimes[index].bytes, kUnbounded), 64); };
  MemoryPlan plan{std::vector<std::int64_t>(lifetimes.size())};
  Gaps gaps;
  std::multimap<std::size_t, std::size_t> by_last_step;
  for (std::size_t index = 0; index < lifetimes.size(); ++index) {
    while (!by_last_step.empty() && by_last_step.begin()->first < lifetimes[index].first_step) {
      const std::size_t ended = by_last_step.extract(by_last_step.begin()).mapped();
      gaps.give_back(plan.offsets[ended], size(ended));
    }
    if (size(index) == 0) continue;
    plan.offsets[index] = gaps.take(size(index));
    plan.bytes = std::max(plan.bytes, plan.offsets[index] + size(index));
    by_last_step.emplace(lifetimes[index].last_step, index);
  }
  return plan;
}

}  // namespace treadle

#include "compile/memory_plan.h"

#include <algorithm>
#include <limits>
#include <map>

#include "base/fail.h"
#include "base/sizes.h"

namespace treadle {
namespace {

constexpr std::int64_t kUnbounded = std::numeric_limits<std::int64_t>::max() / 2;

/// Takes the lowest gap that fits, which keeps the same few addresses warm from layer to layer.
class Gaps {
 public:
  std::int64_t take(std::int64_t bytes) {
    const auto gap = std::ranges::find_if(sizes_, [&](const auto& entry) { return entry.second >= bytes; });
    if (gap == sizes_.end())
      fail<MemoryError>("out of memory: a program's intermediate values exceed the address space");
    const auto [offset, size] = *gap;
    sizes_.erase(gap);
    if (size > bytes) sizes_.emplace(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t bytes) {
    auto next = sizes_.lower_bound(offset);
    if (next != sizes_.end() && next->first == offset + bytes) {
      bytes += next->second;
      next = sizes_.erase(next);
    }
    if (next != sizes_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
      std::prev(next)->second += bytes;
    } else {
      sizes_.emplace(offset, bytes);
    }
  }

 private:
  std::map<std::int64_t, std::int64_t> sizes_{{0, kUnbounded}};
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

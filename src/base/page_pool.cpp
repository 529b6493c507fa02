#include "base/page_pool.h"

#include <algorithm>
#include <utility>

namespace treadle {

std::unique_ptr<Pages> PagePool::take(std::int64_t bytes) {
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
    auto* const found =
        std::ranges::find_if(kept_, [&](const auto& pages) { return pages && pages->bytes() == bytes; });
    if (found != kept_.end()) {
      std::rotate(found, found + 1, kept_.end());
      return std::move(kept_.back());
    }
  }
  return std::make_unique<Pages>(bytes, true);
}

void PagePool::give_back(std::unique_ptr<Pages> pages) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || pages->bytes() > most_bytes_) return;
  std::shift_right(kept_.begin(), kept_.end(), 1);
  kept_.front() = std::move(pages);
  std::int64_t total = 0;
  for (std::unique_ptr<Pages>& kept : kept_) {
    total += kept ? kept->bytes() : 0;
    if (total > most_bytes_) kept.reset();
  }
}

}  // namespace treadle

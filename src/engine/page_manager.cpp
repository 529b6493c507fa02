#include "engine/page_manager.h"

#include <algorithm>
#include <cassert>
#include <numeric>

namespace treadle {

PageManager::PageManager(std::int64_t pages) : references_(pages), free_(pages) {
  std::iota(free_.rbegin(), free_.rend(), 0);
}

PageId PageManager::take() {
  assert(!free_.empty());
  const PageId page = free_.back();
  free_.pop_back();
  references_[page] = 1;
  return page;
}

void PageManager::share(std::span<const PageId> pages) {
  for (const PageId page : pages) {
    if (page != kNoPage) ++references_[page];
  }
}

void PageManager::release(std::span<const PageId> pages) {
  // Backwards, so that the next sequence gets them in the same order.
  std::for_each(pages.rbegin(), pages.rend(), [&](PageId page) {
    if (page == kNoPage) return;
    assert(references_[page] > 0);
    if (--references_[page] == 0) free_.push_back(page);
  });
}

}  // namespace treadle

#include "engine/page_manager.h"

#include <algorithm>
#include <cassert>
#include <numeric>

namespace treadle {

PageManager::PageManager(std::int64_t pages) : pages_(pages + 1), free_(pages) {
  std::iota(free_.rbegin(), free_.rend(), 0);
  pages_.back().older = pages_.back().newer = clasp();
}

PageId PageManager::take() {
  assert(available() > 0);
  if (free_.empty()) {
    const PageId oldest = pages_.back().newer;
    forget({oldest, pages_[oldest].stamp});
  }
  const PageId page = free_.back();
  free_.pop_back();
  pages_[page].references = 1;
  return page;
}

void PageManager::share(std::span<const PageId> pages) {
  for (const PageId page : pages) {
    if (page != kNoPage && pages_[page].references++ == 0) leave_ring(page);
  }
}

void PageManager::release(std::span<const PageId> pages) {
  // Backwards, so that the next sequence gets them in the same order, and a prefix loses its last page first.
  std::for_each(pages.rbegin(), pages.rend(), [&](PageId page) {
    if (page == kNoPage) return;
    assert(is_held(page));
    if (--pages_[page].references > 0) return;
    pages_[page].stamp == 0 ? free_.push_back(page) : join_ring(page);
  });
}

KeptPage PageManager::keep(PageId page) {
  assert(is_held(page));
  if (pages_[page].stamp == 0) pages_[page].stamp = ++last_stamp_;
  return {page, pages_[page].stamp};
}

void PageManager::forget(const KeptPage& kept) {
  if (!still_has(kept)) return;
  pages_[kept.page].stamp = 0;
  if (is_held(kept.page)) return;
  leave_ring(kept.page);
  free_.push_back(kept.page);
}

void PageManager::join_ring(PageId page) {
  const PageId newest = pages_.back().older;
  pages_[page].older = newest;
  pages_[page].newer = clasp();
  pages_[newest].newer = pages_.back().older = page;
  ++idle_;
}

void PageManager::leave_ring(PageId page) {
  const Page& leaving = pages_[page];
  pages_[leaving.older].newer = leaving.newer;
  pages_[leaving.newer].older = leaving.older;
  --idle_;
}

}  // namespace treadle

#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace treadle {

using PageId = std::int32_t;

inline constexpr PageId kNoPage = -1;

/// Stands for the content that a page had when it was kept. It does not stop the page from being taken.
struct KeptPage {
  PageId page = kNoPage;
  std::uint64_t stamp = 0;
};

/// Knows which pages of a pool are in use, and by how many sequences. It never sees their content.
///
/// A page that nobody holds is free, or idle if its content was to be kept. Both are available.
class PageManager {
 public:
  explicit PageManager(std::int64_t pages);

  std::int64_t total() const { return std::ssize(pages_) - 1; }
  std::int64_t available() const { return std::ssize(free_) + idle_; }
  std::int64_t idle() const { return idle_; }
  bool is_held(PageId page) const { return page != kNoPage && pages_[page].references > 0; }

  /// Whether anyone but its one holder may read it, now or later.
  bool is_shared(PageId page) const {
    return page != kNoPage && (pages_[page].references > 1 || pages_[page].stamp != 0);
  }

  /// A page with one reference; one must be available. Free pages that were used before go first, so that the cache
  /// touches no more memory than it has needed at once. With none free, the one that has been idle longest goes.
  PageId take();

  /// Adds a reference to each, which is held or idle. Both this and release() pass over kNoPage.
  void share(std::span<const PageId> pages);

  /// Drops a reference to each. A page with none left is available again.
  void release(std::span<const PageId> pages);

  /// Keeps the content of a held page for as long as there are others to take.
  KeptPage keep(PageId page);
  bool still_has(const KeptPage& kept) const { return kept.page != kNoPage && pages_[kept.page].stamp == kept.stamp; }

  /// Undoes keep(), if the content is still there.
  void forget(const KeptPage& kept);

 private:
  struct Page {
    std::int32_t references = 0;
    /// Its neighbours in the ring of idle pages.
    PageId older = kNoPage;
    PageId newer = kNoPage;
    /// 0 unless it is kept.
    std::uint64_t stamp = 0;
  };

  /// An entry past the pages, which closes the ring between the newest and the oldest.
  PageId clasp() const { return static_cast<PageId>(total()); }
  void join_ring(PageId page);
  void leave_ring(PageId page);

  std::vector<Page> pages_;
  std::vector<PageId> free_;
  std::int64_t idle_ = 0;
  std::uint64_t last_stamp_ = 0;
};

}  // namespace treadle

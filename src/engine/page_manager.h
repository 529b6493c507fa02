#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace treadle {

using PageId = std::int32_t;

inline constexpr PageId kNoPage = -1;

/// Knows which pages of a pool are in use, and by how many sequences. It never sees their content.
class PageManager {
 public:
  explicit PageManager(std::int64_t pages);

  std::int64_t total() const { return std::ssize(references_); }
  std::int64_t available() const { return std::ssize(free_); }
  bool is_shared(PageId page) const { return page != kNoPage && references_[page] > 1; }

  /// A page with one reference; one must be available. Pages that were used before go first, so that the cache touches
  /// no more memory than it has needed at once.
  PageId take();

  /// Adds a reference to each. Both this and release() pass over kNoPage.
  void share(std::span<const PageId> pages);

  /// Drops a reference to each. A page with none left is available again.
  void release(std::span<const PageId> pages);

 private:
  std::vector<std::int32_t> references_;
  std::vector<PageId> free_;
};

}  // namespace treadle

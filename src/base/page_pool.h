#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>

#include "base/pages.h"

namespace treadle {

/// Keeps the pages that were freed last. Eager ops ask for the same sizes again and again, and touching new pages takes
/// longer than most ops do. Any thread may call it, and none ever waits, so a forked child cannot hang on it.
class PagePool {
 public:
  explicit PagePool(std::int64_t most_bytes) : most_bytes_(most_bytes) {}

  /// Of unspecified content. Throws MemoryError.
  std::unique_ptr<Pages> take(std::int64_t bytes);

  /// Allocates nothing.
  void give_back(std::unique_ptr<Pages> pages);

 private:
  std::int64_t most_bytes_;
  std::mutex mutex_;
  /// Newest first, then nulls.
  std::array<std::unique_ptr<Pages>, 64> kept_;
};

}  // namespace treadle

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "backends/gpu/pools/free_runs.h"
#include "backends/gpu/pools/kinds.h"
#include "base/fail.h"
#include "base/log.h"

namespace treadle::gpu {
namespace {

/// Gaps cost addresses but no memory, so the range is so many times as long as the device's memory.
constexpr std::int64_t kRangeRatio = 2;
/// A multiple of any driver's page.
constexpr std::int64_t kRangeUnit = 32 << 20;

class GrowingPool final : public Pool {
 public:
  GrowingPool(Allocator& driver, const Settings& settings, std::unique_ptr<VirtualMemory> range, std::int64_t bytes)
      : Pool(driver, settings), range_(std::move(range)), page_bytes_(range_->page_bytes()) {
    free_.add({range_.get(), 0}, bytes);
  }

  std::string_view name() const override { return "growing"; }

 private:
  struct Page {
    bool is_mapped = false;
    /// The regions in use that lie on it.
    int users = 0;
  };

  /// From the first to one past the last.
  std::pair<std::int64_t, std::int64_t> pages_of(Region region, std::int64_t bytes) const {
    return {region.offset / page_bytes_, ceil_divide(region.offset + bytes, page_bytes_)};
  }

  Region find(std::int64_t bytes) override {
    bytes = aligned(bytes);
    const std::optional<Region> region = free_.cut(bytes, [](Memory* /*range*/) { return true; });
    if (!region) fail<MemoryError>("the gaps between its buffers are all too short");
    const auto [first, end] = pages_of(*region, bytes);
    try {
      map(first, end);
    } catch (...) {
      free_.add(*region, bytes);
      throw;
    }
    for (std::int64_t page = first; page < end; ++page) {
      if (pages_[page].users++ == 0) idle_pages_.erase(page);
    }
    return *region;
  }

  void map(std::int64_t first, std::int64_t end) {
    if (end > std::ssize(pages_)) pages_.resize(end);
    const auto is_missing = [](const Page& page) { return !page.is_mapped; };
    require_room(std::count_if(pages_.begin() + first, pages_.begin() + end, is_missing) * page_bytes_);
    for (std::int64_t page = first; page < end; ++page) {
      if (pages_[page].is_mapped) continue;
      range_->map(page);
      note_obtained(page_bytes_);
      pages_[page].is_mapped = true;
      idle_pages_.insert(page);
    }
  }

  void keep(Region region, std::int64_t bytes) override {
    free_.add(region, aligned(bytes));
    const auto [first, end] = pages_of(region, aligned(bytes));
    for (std::int64_t page = first; page < end; ++page) {
      if (--pages_[page].users == 0) idle_pages_.insert(page);
    }
  }

  void release_idle(std::int64_t down_to) override {
    const auto is_done = [&] { return idle_pages_.empty() || statistics().idle() <= down_to; };
    if (is_done()) return;
    // Queued work may still use what was given back.
    driver().finish();
    while (!is_done()) {
      const std::int64_t page = *idle_pages_.rbegin();
      range_->unmap(page);
      note_released(page_bytes_);
      pages_[page].is_mapped = false;
      idle_pages_.erase(page);
    }
  }

  std::unique_ptr<VirtualMemory> range_;
  std::int64_t page_bytes_;
  FreeRuns free_;
  std::vector<Page> pages_;
  /// Mapped, with no users.
  std::set<std::int64_t> idle_pages_;
};

}  // namespace

std::unique_ptr<Pool> make_growing_pool(Allocator& driver, const Settings& settings) {
  const std::int64_t bytes = round_up(kRangeRatio * driver.info().memory_bytes, kRangeUnit);
  std::unique_ptr<VirtualMemory> range;
  try {
    range = driver.reserve(bytes);
  } catch (const Error& error) {
    log(LogLevel::debug, "{}: there is no virtual memory: {}", driver.info().name, error.what());
  }
  if (range == nullptr) return nullptr;
  return std::make_unique<GrowingPool>(driver, settings, std::move(range), bytes);
}

}  // namespace treadle::gpu

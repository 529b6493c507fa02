#include "core/buffer.h"

#include <cstdlib>
#include <utility>

#include "base/fail.h"
#include "base/page_pool.h"
#include "base/sizes.h"
#include "core/counters.h"
#include "core/launch_watch.h"

namespace treadle {
namespace {

// From here on, memory comes straight from the system, and all but kPooledBytes goes back as soon as it is freed.
constexpr std::int64_t kLeastPagedBytes = 256 << 10;
constexpr std::int64_t kPooledBytes = 64 << 20;

class HeapBuffer final : public Buffer {
 public:
  explicit HeapBuffer(std::int64_t bytes) : Buffer(bytes, obtain(bytes)) {}
  ~HeapBuffer() override { std::free(host()); }

 private:
  static std::byte* obtain(std::int64_t bytes) {
    void* memory = nullptr;
    if (posix_memalign(&memory, 64, bytes > 0 ? bytes : 1) != 0) {
      fail<MemoryError>("out of memory: cannot allocate {}", format_bytes(bytes));
    }
    return static_cast<std::byte*>(memory);
  }
};

class PagedBuffer final : public Buffer {
 public:
  PagedBuffer(std::int64_t bytes, std::unique_ptr<Pages> pages, PagePool* home)
      : Buffer(bytes, pages->data()), pages_(std::move(pages)), home_(home) {}

  ~PagedBuffer() override {
    if (home_ != nullptr) home_->give_back(std::move(pages_));
  }

 private:
  std::unique_ptr<Pages> pages_;
  PagePool* home_;
};

}  // namespace

std::uint64_t Buffer::next_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

std::shared_ptr<Buffer> allocate_host_buffer(std::int64_t bytes, MemoryUse use) {
  ++counters().buffers_allocated;
  note_allocation(bytes);
  if (bytes < kLeastPagedBytes) return std::make_shared<HeapBuffer>(bytes);
  if (use == MemoryUse::gradual)
    return std::make_shared<PagedBuffer>(bytes, std::make_unique<Pages>(bytes, false), nullptr);
  static auto* const pool = new PagePool(kPooledBytes);
  return std::make_shared<PagedBuffer>(bytes, pool->take(bytes), pool);
}

}  // namespace treadle

#include "core/buffer.h"

#include <cstdlib>

#include "base/fail.h"
#include "base/pages.h"
#include "base/sizes.h"
#include "core/counters.h"

namespace treadle {
namespace {

// From here on, memory goes back to the system as soon as it is freed.
constexpr std::int64_t kLeastPagedBytes = 256 << 10;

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

class PagedBuffer final : private Pages, public Buffer {
 public:
  PagedBuffer(std::int64_t bytes, MemoryUse use) : Pages(bytes, use == MemoryUse::whole), Buffer(bytes, data()) {}
};

}  // namespace

std::shared_ptr<Buffer> allocate_host_buffer(std::int64_t bytes, MemoryUse use) {
  ++counters().buffers_allocated;
  if (bytes < kLeastPagedBytes) return std::make_shared<HeapBuffer>(bytes);
  return std::make_shared<PagedBuffer>(bytes, use);
}

}  // namespace treadle

#include "base/pages.h"

#include <sys/mman.h>

#include <memory>

#include "base/fail.h"
#include "base/sizes.h"

namespace treadle {

Pages::Pages(std::int64_t bytes, bool huge) : bytes_(bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const auto size = static_cast<std::size_t>(bytes);
  huge = huge && size >= kHugePage;
  mapped_bytes_ = size + (huge ? kHugePage : 0);
  mapping_ = mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping_ == MAP_FAILED) fail<MemoryError>("out of memory: cannot allocate {}", format_bytes(bytes));

  void* start = mapping_;
  std::size_t room = mapped_bytes_;
  if (huge) {
    std::align(kHugePage, size, start, room);
    // The tail keeps small pages, so that no memory is committed past the end.
    madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  } else {
    madvise(start, size, MADV_NOHUGEPAGE);
  }
  data_ = static_cast<std::byte*>(start);
}

Pages::~Pages() { munmap(mapping_, mapped_bytes_); }

}  // namespace treadle

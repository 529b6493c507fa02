#include "support/watched_heap.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<std::int64_t> allocations_left = -1;
std::atomic<std::int64_t> bytes_held = 0;
std::atomic<std::int64_t> most_bytes_held = 0;

void* take(std::size_t bytes) {
  void* memory = std::malloc(bytes);
  const std::int64_t held = bytes_held += static_cast<std::int64_t>(malloc_usable_size(memory));
  most_bytes_held = std::max(most_bytes_held.load(), held);
  return memory;
}

}  // namespace

void* operator new(std::size_t bytes) {
  void* memory = allocations_left-- == 0 ? nullptr : take(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return take(bytes); }

void operator delete(void* memory) noexcept {
  bytes_held -= static_cast<std::int64_t>(malloc_usable_size(memory));
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

namespace treadle::test {

bool fail_one_allocation(std::int64_t succeeding, const std::function<void()>& action) {
  allocations_left = succeeding;
  action();
  return allocations_left.exchange(-1) < 0;
}

std::int64_t peak_bytes(const std::function<void()>& action) {
  const std::int64_t before = most_bytes_held = bytes_held.load();
  action();
  return most_bytes_held - before;
}

}  // namespace treadle::test

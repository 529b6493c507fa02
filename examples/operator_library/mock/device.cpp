#include "device.h"

#include <cstring>
#include <new>
#include <utility>

namespace mock {
namespace {

constexpr std::align_val_t kAlignment{256};

}  // namespace

struct Memory {
  std::byte* first;
  std::int64_t bytes;
};

std::byte* bytes_at(Address address) { return address.memory->first + address.offset; }

Status Device::allocate(std::int64_t bytes, Memory*& memory) {
  if (is_capturing_) return Status::forbidden_in_capture;
  void* const first = bytes <= free_bytes_ ? operator new(bytes, kAlignment, std::nothrow) : nullptr;
  if (first == nullptr) return Status::out_of_memory;
  free_bytes_ -= bytes;
  memory = new Memory{static_cast<std::byte*>(first), bytes};
  return Status::ok;
}

void Device::release(Memory* memory) {
  free_bytes_ += memory->bytes;
  operator delete(memory->first, kAlignment);
  delete memory;
}

Status Device::upload(const void* from, Address to, std::int64_t bytes) const {
  if (is_capturing_) return Status::forbidden_in_capture;
  std::memcpy(bytes_at(to), from, bytes);
  return Status::ok;
}

Status Device::download(Address from, void* to, std::int64_t bytes) const {
  if (is_capturing_) return Status::forbidden_in_capture;
  std::memcpy(to, bytes_at(from), bytes);
  return Status::ok;
}

Status Device::synchronize() {
  if (is_capturing_) return Status::forbidden_in_capture;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return queue_.empty(); });
  return std::exchange(failure_, Status::ok);
}

void Device::enqueue(Task task) {
  if (is_capturing_) return captured_.push_back(std::move(task));
  const std::scoped_lock lock(mutex_);
  queue_.push_back(std::move(task));
  changed_.notify_all();
}

void Device::enqueue_copy(Address from, Address to, std::int64_t bytes) {
  enqueue([=] {
    std::memcpy(bytes_at(to), bytes_at(from), bytes);
    return Status::ok;
  });
}

void Device::enqueue_graph(const Graph& graph) {
  enqueue([&graph] {
    for (const Task& task : graph) {
      if (const Status status = task(); status != Status::ok) return status;
    }
    return Status::ok;
  });
}

Graph Device::end_capture() {
  is_capturing_ = false;
  return std::exchange(captured_, {});
}

void Device::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !queue_.empty(); })) {
    const Task& task = queue_.front();
    lock.unlock();
    const Status status = task();
    lock.lock();
    if (failure_ == Status::ok) failure_ = status;
    queue_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace mock

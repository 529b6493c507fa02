#include "backends/gpu/strict_queue.h"

#include <algorithm>
#include <utility>

#include "backends/gpu/opencl/opencl_driver.h"
#include "base/fail.h"

namespace treadle::test {
namespace {

constexpr std::int64_t kPageBytes = StrictOptions::kPageBytes;

std::int64_t first_page(const Use& use) { return use.offset / kPageBytes; }
std::int64_t last_page(const Use& use) { return (use.offset + std::max<std::int64_t>(use.bytes - 1, 0)) / kPageBytes; }

bool is_mapped(const Use& use) {
  const std::set<std::int64_t>& mapped = use.storage->mapped_pages;
  // An empty operand may lie at the very end of its buffer.
  if (use.bytes == 0 && mapped.contains((use.offset - 1) / kPageBytes)) return true;
  for (std::int64_t page = first_page(use); page <= last_page(use); ++page) {
    if (!mapped.contains(page)) return false;
  }
  return true;
}

}  // namespace

gpu::Driver& real_driver() {
  static gpu::Driver* const driver = gpu::kOpenCl.open(0).release();
  return *driver;
}

std::unique_lock<std::recursive_mutex> lock_strict_drivers() {
  static auto* const mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

void Storage::poison(std::int64_t offset, std::int64_t count) const {
  static const std::string bytes_of_poison(1 << 20, '\xFF');
  for (const std::int64_t end = offset + count; offset < end; offset += std::ssize(bytes_of_poison)) {
    const std::string_view part = std::string_view(bytes_of_poison).substr(0, end - offset);
    real_driver().upload(std::as_bytes(std::span(part)), {real.get(), offset});
  }
}

StrictQueue::StrictQueue(const StrictOptions& own_options, std::shared_ptr<StrictState> own_state)
    : options(own_options), state(std::move(own_state)), random_(own_options.seed) {}

std::unique_lock<std::recursive_mutex> StrictQueue::enter(std::string_view what) const {
  auto lock = lock_strict_drivers();
  if (state->is_lost) fail<DeviceError>("{} is lost", options.name);
  if (is_capturing && !what.empty()) breach(fmt::format("{} during a capture", what));
  return lock;
}

void StrictQueue::note_breach(std::string_view what) const { state->breaches.emplace_back(what); }

void StrictQueue::breach(std::string_view what) const {
  note_breach(what);
  fail<DeviceError>("{} refuses {}", options.name, what);
}

void StrictQueue::charge(std::int64_t bytes) const {
  if (state->allocations_left <= 0 || bytes > options.memory_bytes - state->live.bytes) {
    fail<MemoryError>("the driver has no {} bytes left", bytes);
  }
  --state->allocations_left;
  ++state->calls.allocations;
  state->live.bytes += bytes;
}

void StrictQueue::check(const Command& command) const {
  for (const Use& use : command.uses) {
    if (use.storage->is_released) breach("a use of memory that was released");
    if (use.offset < 0 || use.offset + use.bytes > use.storage->bytes) breach("a use beyond an allocation");
    if (use.storage->is_virtual && !is_mapped(use)) breach("a use of a page that is not mapped");
  }
}

void StrictQueue::push(Command command) {
  check(command);
  held_.push_back(std::move(command));
  if (options.haste >= 1) {
    run_until(end());
  } else if (std::bernoulli_distribution(options.haste)(random_)) {
    run_until(std::uniform_int_distribution(done_ + 1, end())(random_));
  }
}

void StrictQueue::run_until(std::int64_t position) {
  while (done_ < position) {
    const Command command = std::move(held_.front());
    held_.pop_front();
    ++done_;
    // A page that this device could not see in its own queue may have gone under a peer's copy.
    for (const Use& use : command.uses) {
      if (use.storage->is_virtual && !use.storage->is_released && !is_mapped(use)) breach("a page that went too soon");
    }
    command.run();
  }
}

bool StrictQueue::will_touch(const Storage& storage, std::int64_t page) const {
  const auto touches = [&](const Use& use) {
    return use.storage.get() == &storage && first_page(use) <= page && page <= last_page(use);
  };
  return std::ranges::any_of(held_, [&](const Command& command) { return std::ranges::any_of(command.uses, touches); });
}

StrictMemory::StrictMemory(std::shared_ptr<StrictQueue> queue, std::int64_t bytes, bool is_virtual)
    : queue_(std::move(queue)) {
  if (!is_virtual) queue_->charge(bytes);
  storage_ = std::make_shared<Storage>(Storage{real_driver().allocate(bytes), bytes, queue_.get(), is_virtual});
  if (!is_virtual) storage_->poison(0, bytes);
  ++queue_->state->live.memories;
}

StrictMemory::~StrictMemory() {
  const auto lock = lock_strict_drivers();
  if (queue_->is_capturing) queue_->note_breach("a release of memory during a capture");
  storage_->is_released = true;
  StrictState::Live& live = queue_->state->live;
  live.bytes -= storage_->is_virtual ? std::ssize(storage_->mapped_pages) * kPageBytes : storage_->bytes;
  --live.memories;
}

void StrictMemory::map(std::int64_t page) {
  const auto lock = queue_->enter("a mapping");
  if (page < 0 || (page + 1) * kPageBytes > storage_->bytes) queue_->breach("a page outside the range");
  if (storage_->mapped_pages.contains(page)) queue_->breach("a second mapping of a page");
  queue_->charge(kPageBytes);
  storage_->mapped_pages.insert(page);
  storage_->poison(page * kPageBytes, kPageBytes);
}

void StrictMemory::unmap(std::int64_t page) {
  const auto lock = queue_->enter("an unmapping");
  if (queue_->will_touch(*storage_, page)) queue_->breach("an unmapping of a page that queued work uses");
  if (storage_->mapped_pages.erase(page) == 0) queue_->breach("an unmapping of a page that is not mapped");
  queue_->state->live.bytes -= kPageBytes;
  storage_->poison(page * kPageBytes, kPageBytes);
}

}  // namespace treadle::test

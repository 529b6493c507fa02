#pragma once

// The memory and the queue of the strict driver.

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <string_view>
#include <vector>

#include "backends/gpu/strict_driver.h"

namespace treadle::test {

/// The one OpenCL queue that all strict drivers hand their commands to, so that they alone decide the order.
gpu::Driver& real_driver();

/// Held in each call to any strict driver, since one may run another's commands.
std::unique_lock<std::recursive_mutex> lock_strict_drivers();

class StrictQueue;

/// An OpenCL buffer, which commands keep after its handle has gone.
struct Storage {
  std::unique_ptr<gpu::Memory> real;
  std::int64_t bytes;
  const StrictQueue* owner;
  bool is_virtual;
  std::set<std::int64_t> mapped_pages{};
  bool is_released = false;

  void poison(std::int64_t offset, std::int64_t count) const;
};

/// A range that a command touches. Of a kernel's operand only the start is known, so it has no bytes.
struct Use {
  std::shared_ptr<Storage> storage;
  std::int64_t offset;
  std::int64_t bytes;

  gpu::Region real() const { return {storage->real.get(), offset}; }
};

struct Command {
  std::vector<Use> uses;
  std::function<void()> run;
};

/// Holds commands back, and knows the rules of when a call may be made.
class StrictQueue {
 public:
  StrictQueue(const StrictOptions& own_options, std::shared_ptr<StrictState> own_state);

  /// Starts a call. Throws if the device is lost, or if this is inside a capture and `what` is given.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> enter(std::string_view what = {}) const;

  void note_breach(std::string_view what) const;
  [[noreturn]] void breach(std::string_view what) const;

  /// Counts memory as taken, or throws MemoryError.
  void charge(std::int64_t bytes) const;

  /// Throws unless all that the command touches is there.
  void check(const Command& command) const;
  void push(Command command);

  /// How many commands have been pushed.
  std::int64_t end() const { return done_ + std::ssize(held_); }
  void run_until(std::int64_t position);
  bool will_touch(const Storage& storage, std::int64_t page) const;

  const StrictOptions options;
  const std::shared_ptr<StrictState> state;
  bool is_capturing = false;

 private:
  std::mt19937_64 random_;
  std::deque<Command> held_;
  std::int64_t done_ = 0;
};

class StrictMemory final : public gpu::VirtualMemory {
 public:
  StrictMemory(std::shared_ptr<StrictQueue> queue, std::int64_t bytes, bool is_virtual);
  ~StrictMemory() override;

  std::int64_t page_bytes() const override { return StrictOptions::kPageBytes; }
  void map(std::int64_t page) override;
  void unmap(std::int64_t page) override;

  const std::shared_ptr<Storage>& storage() const { return storage_; }

 private:
  std::shared_ptr<StrictQueue> queue_;
  std::shared_ptr<Storage> storage_;
};

}  // namespace treadle::test

#pragma once

// The runtime of a made-up accelerator, in the style of a vendor's. It knows nothing of treadle.

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace mock {

enum class Status : std::uint8_t { ok, out_of_memory, bad_index, forbidden_in_capture };

/// A run of the device's memory, which the host reaches only by uploads and downloads.
struct Memory;

struct Address {
  Memory* memory = nullptr;
  std::int64_t offset = 0;
};

/// Work for the device, as the functions of operators.h make it.
using Task = std::function<Status()>;

/// Tasks that were captured.
using Graph = std::vector<Task>;

/// Memory and one queue, which a thread works through in order. It serves one caller at a time.
class Device {
 public:
  static constexpr std::int64_t kMemoryBytes = std::int64_t{4} << 30;

  /// These four are forbidden during a capture. Uploads and downloads do not wait for the queue.
  Status allocate(std::int64_t bytes, Memory*& memory);
  Status upload(const void* from, Address to, std::int64_t bytes) const;
  Status download(Address from, void* to, std::int64_t bytes) const;
  /// Waits for the queue, and gives the first failure since the last call.
  Status synchronize();

  void release(Memory* memory);
  std::int64_t free_bytes() const { return free_bytes_; }

  /// Returns at once. During a capture, the task joins the graph instead.
  void enqueue(Task task);
  void enqueue_copy(Address from, Address to, std::int64_t bytes);
  /// The graph must last until it has run.
  void enqueue_graph(const Graph& graph);

  void begin_capture() { is_capturing_ = true; }
  Graph end_capture();

 private:
  void work(const std::stop_token& stop);

  std::int64_t free_bytes_ = kMemoryBytes;
  bool is_capturing_ = false;
  Graph captured_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  /// A task stays at the front until it is done.
  std::deque<Task> queue_;
  Status failure_ = Status::ok;
  std::jthread worker_{[this](const std::stop_token& stop) { work(stop); }};
};

/// For code that runs on the device.
std::byte* bytes_at(Address address);

}  // namespace mock

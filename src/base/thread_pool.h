#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

namespace treadle {

/// Threads that take tasks as they become free. A loop ends when its tasks have, so a thread that the system has
/// descheduled holds nobody up unless it is inside one. Idle threads spin briefly, then sleep.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  /// The one pool of the process.
  static ThreadPool& shared();

  /// Starts what loops of `threads` threads need, the caller being one, so that they allocate nothing. Throws
  /// MemoryError if the system has too few.
  void reserve(int threads);

  /// Calls body(task, thread) for each task in [0, tasks), starting them in order, with thread in [0, threads). No two
  /// calls at one time have the same `thread`. The body must not throw or start a loop. Callers take turns.
  template <class Body>
  void for_each(int threads, std::int64_t tasks, const Body& body) {
    if (threads == 1 || tasks <= 1) {
      for (std::int64_t task = 0; task < tasks; ++task) body(task, 0);
      return;
    }
    run(threads, tasks, &body,
        [](const void* context, std::int64_t task, int thread) { (*static_cast<const Body*>(context))(task, thread); });
  }

 private:
  using Call = void (*)(const void* context, std::int64_t task, int thread);

  ThreadPool();
  void start_threads(int threads);
  void run(int threads, std::int64_t tasks, const void* context, Call call);
  void take_tasks(int thread);
  bool has_task_for(int thread) const;
  [[noreturn]] void work(int thread);

  // The loop at hand. It is read only by a thread that holds one of its tasks, so it cannot change meanwhile.
  alignas(64) Call call_ = nullptr;
  const void* context_ = nullptr;
  std::int64_t tasks_ = 0;
  /// The tasks not yet taken, times kTicket, plus the threads that may take them: one word, so one exchange checks
  /// both.
  std::atomic<std::int64_t> tickets_ = 0;
  std::atomic<std::int64_t> unfinished_ = 0;

  /// Bit i: a thread whose number is i bits wide may be asleep on alarm i. Loops of few threads wake few.
  alignas(64) std::atomic<std::uint32_t> sleepers_ = 0;
  std::array<std::atomic<std::uint32_t>, 11> alarms_{};

  alignas(64) std::mutex turn_;
  int threads_ = 1;
};

}  // namespace treadle

#pragma once

#include <algorithm>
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

  /// The same, with the tasks cut into at most `shares` equal runs. A thread begins with the run that is as far along
  /// as its number is, and then helps with the others. So loops over the same data find it in the same caches.
  template <class Body>
  void for_each_in_shares(int threads, std::int64_t tasks, std::int64_t shares, const Body& body) {
    shares = std::min<std::int64_t>({shares, threads, tasks, kMostShares});
    if (shares <= 1) return for_each(threads, tasks, body);
    std::array<Counter, kMostShares> taken;
    for_each(threads, std::min<std::int64_t>(threads, tasks), [&](std::int64_t /*turn*/, int thread) {
      for (std::int64_t visit = 0; visit < shares; ++visit) {
        const std::int64_t share = (thread * shares / threads + visit) % shares;
        const auto take = [&] {
          return tasks * share / shares + taken[share].value.fetch_add(1, std::memory_order_relaxed);
        };
        for (std::int64_t task = take(); task < tasks * (share + 1) / shares; task = take()) body(task, thread);
      }
    });
  }

 private:
  static constexpr int kMostShares = 16;

  struct alignas(64) Counter {
    std::atomic<std::int64_t> value = 0;
  };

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

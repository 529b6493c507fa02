#include "base/thread_pool.h"

#include <pthread.h>

#include <bit>
#include <chrono>
#include <system_error>
#include <thread>

#include "base/fail.h"
#include "base/float_mode.h"

namespace treadle {
namespace {

constexpr std::int64_t kTicket = std::int64_t{2} * ThreadPool::kMaxThreads;

// Longer than the gap between two decoding steps, so that a running model never pays for a wake-up.
constexpr std::chrono::microseconds kSpinTime{500};

/// Spins until `done()` or for a few microseconds, and returns whether it is done. If not, it has offered the core to
/// others: with more threads than cores, one of them is what it waits for.
template <class Done>
bool spin_briefly(const Done& done) {
  for (int spin = 0; spin < 512; ++spin) {
    if (done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

int alarm_of(int thread) { return static_cast<int>(std::bit_width(static_cast<unsigned>(thread))); }

}  // namespace

ThreadPool& ThreadPool::shared() {
  // Never destroyed, so that a static object's destructor can still run ops.
  static auto* const pool = new ThreadPool;
  return *pool;
}

ThreadPool::ThreadPool() {
  // A child process gets the pool between two loops, and with none of its threads.
  pthread_atfork([] { shared().turn_.lock(); }, [] { shared().turn_.unlock(); },
                 [] {
                   shared().threads_ = 1;
                   shared().turn_.unlock();
                 });
}

void ThreadPool::reserve(int threads) {
  const std::scoped_lock lock(turn_);
  start_threads(threads);
}

void ThreadPool::start_threads(int threads) {
  try {
    for (; threads_ < threads; ++threads_) std::thread([this, thread = threads_] { work(thread); }).detach();
  } catch (const std::system_error& error) {
    fail<MemoryError>("cannot start {} threads: {}", threads, error.what());
  }
}

void ThreadPool::run(int threads, std::int64_t tasks, const void* context, Call call) {
  const std::scoped_lock lock(turn_);
  start_threads(threads);
  call_ = call;
  context_ = context;
  tasks_ = tasks;
  unfinished_.store(tasks, std::memory_order_relaxed);
  tickets_.store(tasks * kTicket + threads);

  const std::uint32_t wanted = (2U << alarm_of(threads - 1)) - 1;
  if ((sleepers_.load() & wanted) != 0) {
    for (std::uint32_t asleep = sleepers_.fetch_and(~wanted) & wanted; asleep != 0; asleep &= asleep - 1) {
      std::atomic<std::uint32_t>& alarm = alarms_[std::countr_zero(asleep)];
      alarm.fetch_add(1);
      alarm.notify_all();
    }
  }

  take_tasks(0);
  while (!spin_briefly([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
  }
}

bool ThreadPool::has_task_for(int thread) const {
  const std::int64_t tickets = tickets_.load();
  return tickets >= kTicket && thread < tickets % kTicket;
}

void ThreadPool::take_tasks(int thread) {
  std::int64_t finished = 0;
  std::int64_t tickets = tickets_.load(std::memory_order_relaxed);
  while (tickets >= kTicket && thread < tickets % kTicket) {
    if (!tickets_.compare_exchange_weak(tickets, tickets - kTicket, std::memory_order_acquire)) continue;
    call_(context_, tasks_ - tickets / kTicket, thread);
    ++finished;
    tickets = tickets_.load(std::memory_order_relaxed);
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::work(int thread) {
  using Clock = std::chrono::steady_clock;
  const StandardFloatMode float_mode;
  std::atomic<std::uint32_t>& alarm = alarms_[alarm_of(thread)];
  for (;;) {
    const auto ready = [&] { return has_task_for(thread); };
    bool found = spin_briefly(ready);
    if (!found) {
      for (const auto deadline = Clock::now() + kSpinTime; !found && Clock::now() < deadline;)
        found = spin_briefly(ready);
    }
    if (!found) {
      // Announced before the last look, so that either this thread sees the loop or its caller sees the sleeper.
      const std::uint32_t rings = alarm.load();
      sleepers_.fetch_or(1U << alarm_of(thread));
      if (!ready()) alarm.wait(rings);
    }
    take_tasks(thread);
  }
}

}  // namespace treadle

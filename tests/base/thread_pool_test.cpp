#include "base/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

namespace treadle {
namespace {

/// Whether each task ran once, on a thread number that was in range and in use by no other task.
bool runs_each_task_once(int threads, std::int64_t tasks, std::int64_t shares = 1) {
  std::vector<int> runs(tasks);
  std::vector<std::atomic<bool>> busy(threads);
  std::atomic<bool> clashed = false;
  ThreadPool::shared().for_each_in_shares(threads, tasks, shares, [&](std::int64_t task, int thread) {
    if (thread < 0 || thread >= threads || busy[thread].exchange(true)) {
      clashed = true;
      return;
    }
    ++runs[task];
    busy[thread] = false;
  });
  return !clashed && std::ranges::count(runs, 1) == tasks;
}

TEST(ThreadPool, RunsEachTaskOnceWhileLoopsChangeInSize) {
  ThreadPool::shared().reserve(9);
  for (int loop = 0; loop < 3000; ++loop) ASSERT_TRUE(runs_each_task_once(1 + loop % 9, loop % 23)) << "loop " << loop;
}

TEST(ThreadPool, RunsEachTaskOnceInAnyNumberOfShares) {
  for (int loop = 0; loop < 1000; ++loop) {
    ASSERT_TRUE(runs_each_task_once(1 + loop % 19, loop % 43, loop % 21)) << "loop " << loop;
  }
}

// No thread leaves its first task until all have one, so none can have come to another's share by helping.
TEST(ThreadPool, EachThreadBeginsWithItsOwnShare) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  std::vector<std::int64_t> firsts(3, -1);
  std::atomic<int> arrived = 0;
  ThreadPool::shared().for_each_in_shares(3, 30, 3, [&](std::int64_t task, int thread) {
    if (firsts[thread] >= 0) return;
    firsts[thread] = task;
    ++arrived;
    while (arrived < 3 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  });
  EXPECT_EQ(firsts, (std::vector<std::int64_t>{0, 10, 20}));
}

TEST(ThreadPool, CallersTakeTurns) {
  ThreadPool::shared().reserve(3);
  std::atomic<int> failures = 0;
  const auto loops = [&] {
    for (int loop = 0; loop < 1000; ++loop) failures += runs_each_task_once(3, 17) ? 0 : 1;
  };
  std::thread other(loops);
  loops();
  other.join();
  EXPECT_EQ(failures, 0);
}

TEST(ThreadPool, ServesAChildThatWasForkedDuringALoop) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "the sanitizers' own locks do not survive a fork beside other threads";
#endif
  std::atomic<bool> stop = false;
  std::thread other([&] {
    while (!stop) {
      ThreadPool::shared().for_each(2, 2, [](std::int64_t /*task*/, int /*thread*/) { usleep(200); });
      std::this_thread::sleep_for(std::chrono::microseconds(20));  // Lets fork() have its turn.
    }
  });
  for (int attempt = 0; attempt < 5; ++attempt) {
    usleep(2000);
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(runs_each_task_once(3, 100) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  stop = true;
  other.join();
}

// Each task waits for all the others, so the loop ends only if every thread takes one. The deadline is there to fail
// rather than hang.
TEST(ThreadPool, WakesEveryThreadThatALoopMayUse) {
  using namespace std::chrono_literals;
  ThreadPool::shared().reserve(9);
  for (const int threads : {2, 9, 3, 5}) {
    std::this_thread::sleep_for(20ms);
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    std::atomic<int> arrived = 0;
    std::atomic<int> met = 0;
    ThreadPool::shared().for_each(threads, threads, [&](std::int64_t /*task*/, int /*thread*/) {
      ++arrived;
      while (arrived < threads && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
      met += arrived == threads ? 1 : 0;
    });
    ASSERT_EQ(met, threads);
  }
}

}  // namespace
}  // namespace treadle

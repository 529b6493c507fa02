#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace treadle::server {

/// A thread that runs tasks in the order in which they were posted, and sleeps while it has nothing to do.
class TaskThread {
 public:
  /// `work` is called whenever the tasks have run out, and again for as long as it returns true. It must not throw.
  explicit TaskThread(std::function<bool()> work = [] { return false; }) : work_(std::move(work)) {}

  /// Waits for the task that is running, and drops the rest.
  ~TaskThread() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }

  /// From any thread. The task must not throw.
  void post(std::function<void()> task) {
    {
      const std::scoped_lock lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    wake_.notify_one();
  }

 private:
  /// It allocates nothing, so it goes on when memory is short.
  void run() {
    for (bool may_have_work = false;;) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [&] { return stopping_ || may_have_work || !tasks_.empty(); });
      if (stopping_) return;
      if (tasks_.empty()) {
        lock.unlock();
        may_have_work = work_();
        continue;
      }
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      may_have_work = true;
    }
  }

  std::function<bool()> work_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  bool stopping_ = false;
  std::thread thread_{[this] { run(); }};
};

}  // namespace treadle::server

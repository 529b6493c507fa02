#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "server/metrics.h"
#include "server/service.h"
#include "server/task_thread.h"

namespace treadle::server {

using Clock = std::chrono::steady_clock;

inline double seconds_between(Clock::time_point from, Clock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

/// A request, from its admission until its last result has been delivered.
struct Job {
  explicit Job(Responder responder) : client(std::move(responder)) {}

  bool is_wanted() const { return !is_dropped && client.connected(); }

  /// If `action` throws, the client gets the error, and the job is dropped.
  template <class Action>
  void attempt(const Action& action) {
    try {
      action();
    } catch (...) {
      is_dropped = true;
      client.fail(std::current_exception());
    }
  }

  Responder client;
  Clock::time_point arrival = Clock::now();
  /// Of all its inputs.
  std::int64_t tokens = 0;
  /// Its callback has thrown, or wants no more.
  std::atomic<bool> is_dropped = false;
};

/// One model with its requests. Each kind of lane has a function that admits a request on any thread, and one that
/// starts it. That one, sweep() and run_step() are for the engine's thread alone, and throw nothing.
class Lane {
 public:
  enum class Outcome : std::uint8_t { finished, cancelled, failed };

  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  virtual ~Lane() = default;

  const ServedModel& model() const { return model_; }

  /// Ends the jobs that are no longer wanted, and says whether any others are left.
  virtual bool sweep() = 0;

  /// Runs one step, and returns the seconds that it took. If it fails, so do the lane's jobs.
  double run_step();

  /// On any thread. Each job that was admitted must give up its place once.
  void give_up_place(const Job& job, Outcome outcome);

 protected:
  Lane(const ModelSource& source, const ServiceOptions& options, Metrics& metrics);

  virtual void step() = 0;
  virtual void fail_all(const std::exception_ptr& error) = 0;

  /// Throws unless there is room for it.
  void take_place(const Job& job);

  /// Off the engine's thread and in order, runs `call` if the job is still wanted. False or an exception drops it.
  template <class Call>
  void deliver(const std::shared_ptr<Job>& job, Call call) {
    job->attempt([&] {
      delivery_.post([job, call = std::move(call)] {
        job->attempt([&] {
          if (job->is_wanted() && !call()) job->is_dropped = true;
        });
      });
    });
  }

  void deliver_error(const std::shared_ptr<Job>& job, const std::exception_ptr& error);

  /// This model's series.
  Counter& counter(std::string_view name, std::string_view help);
  Gauge& gauge(std::string_view name, std::string_view help);
  Histogram& histogram(std::string_view name, std::string_view help);

  ServedModel model_;
  Metrics& metrics_;
  Counter& prompt_tokens_ = counter("treadle_prompt_tokens_total", "Tokens of prompts and texts, cached or not.");
  Histogram& queue_wait_ = histogram("treadle_queue_wait_seconds", "From admission to the start of the first step.");

 private:
  Counter& outcome_counter(std::string_view outcome);

  std::int64_t places_;
  std::mutex places_mutex_;
  std::int64_t held_jobs_ = 0;
  std::int64_t held_tokens_ = 0;

  Gauge& requests_held_ = gauge("treadle_requests_held", "Requests that are queued or being computed.");
  std::array<Counter*, 3> outcomes_{&outcome_counter("finished"), &outcome_counter("cancelled"),
                                    &outcome_counter("failed")};
  Counter& refusals_ = outcome_counter("refused");
  Counter& steps_ = counter("treadle_steps_total", "Steps that have ended.");
  Counter& step_seconds_ = counter("treadle_step_seconds_total", "The time that they took.");

  /// Each lane has its own, so that writing out a thousand vectors holds up no stream of text.
  TaskThread delivery_;
};

}  // namespace treadle::server

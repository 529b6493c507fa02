#include "server/lane.h"

#include "base/fail.h"
#include "base/log.h"
#include "server/errors.h"

namespace treadle::server {

Lane::Lane(const ModelSource& source, const ServiceOptions& options, Metrics& metrics)
    : model_(source), metrics_(metrics), places_(model_.parallel + options.queue) {}

double Lane::run_step() {
  const Clock::time_point start = Clock::now();
  try {
    step();
  } catch (...) {
    fail_all(std::current_exception());
  }
  const double seconds = seconds_between(start, Clock::now());
  steps_.add();
  step_seconds_.add(seconds);
  return seconds;
}

void Lane::take_place(const Job& job) {
  if (job.tokens > kMaxHeldTokens) {
    fail<LimitError>("the request has {} tokens, but the limit is {}", job.tokens, kMaxHeldTokens);
  }
  const std::scoped_lock lock(places_mutex_);
  if (held_jobs_ == places_ || held_tokens_ + job.tokens > kMaxHeldTokens) {
    refusals_.add();
    throw ApiError(503,
                   fmt::format("the queue of {} is full, with {} requests of {} tokens. Try again shortly",
                               model_.name(), held_jobs_, held_tokens_),
                   "queue_full");
  }
  ++held_jobs_;
  held_tokens_ += job.tokens;
  requests_held_.add(1);
}

void Lane::give_up_place(const Job& job, Outcome outcome) {
  outcomes_[static_cast<std::size_t>(outcome)]->add();
  const std::scoped_lock lock(places_mutex_);
  --held_jobs_;
  held_tokens_ -= job.tokens;
  requests_held_.add(-1);
}

void Lane::deliver_error(const std::shared_ptr<Job>& job, const std::exception_ptr& error) {
  deliver(job, [this, error]() -> bool {
    try {
      std::rethrow_exception(error);
    } catch (const ValueError& cause) {
      // The request passed its checks, so a value such as a logit that is not finite is not the client's fault.
      log(LogLevel::warning, "a request to {} failed: {}", model_.name(), cause.what());
      throw ApiError(500, cause.what(), "model_failed");
    }
  });
}

Counter& Lane::counter(std::string_view name, std::string_view help) {
  return metrics_.counter(name, help, {{"model", model_.name()}});
}

Gauge& Lane::gauge(std::string_view name, std::string_view help) {
  return metrics_.gauge(name, help, {{"model", model_.name()}});
}

Histogram& Lane::histogram(std::string_view name, std::string_view help) {
  return metrics_.histogram(name, help, {{"model", model_.name()}});
}

Counter& Lane::outcome_counter(std::string_view outcome) {
  return metrics_.counter("treadle_requests_total", "Valid requests to a model, by how they ended.",
                          {{"model", model_.name()}, {"outcome", outcome}});
}

}  // namespace treadle::server

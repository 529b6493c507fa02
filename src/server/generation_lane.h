#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "server/lane.h"

namespace treadle::server {

struct GenerationJob : Job {
  using Job::Job;

  std::vector<GenerationRequest> prompts;
  std::int64_t choices = 1;
  OnEvent on_event;

  /// The batcher's name for each prompt.
  std::vector<RequestId> ids;
  std::size_t finished_prompts = 0;
};

/// Takes requests through a Batcher.
class GenerationLane final : public Lane {
 public:
  GenerationLane(const ModelSource& source, const Devices& devices, const ServiceOptions& options, Metrics& metrics);

  void admit(GenerationJob& job);
  void start(const std::shared_ptr<GenerationJob>& job);
  bool sweep() override;

 private:
  struct Prompt {
    std::shared_ptr<GenerationJob> job;
    std::size_t index = 0;
    /// When each choice last got a token.
    std::vector<std::optional<Clock::time_point>> last_token;
  };

  void step() override;
  void fail_all(const std::exception_ptr& error) override;

  void take_event(BatchEvent event, Clock::time_point step_start, Clock::time_point step_end);
  void end(const std::shared_ptr<GenerationJob>& job, Outcome outcome);
  void fail_job(const std::shared_ptr<GenerationJob>& job, const std::exception_ptr& error);
  void publish_statistics();

  std::unique_ptr<Engine> engine_;
  Batcher batcher_;
  std::vector<std::shared_ptr<GenerationJob>> jobs_;
  std::map<RequestId, Prompt> prompts_;

  Histogram& first_token_ = histogram("treadle_first_token_seconds", "From admission to a reply's first token.");
  Histogram& token_gap_ = histogram("treadle_token_gap_seconds", "Between the steps that gave a reply tokens.");
  Counter& cached_tokens_ = counter("treadle_cached_tokens_total", "Tokens of prompts that were not computed again.");
  Counter& generated_tokens_ = counter("treadle_generated_tokens_total", "Tokens of replies.");
  Counter& pauses_ = counter("treadle_pauses_total", "Times that a reply was paused for want of pages.");
  Counter& guessed_tokens_ = counter("treadle_speculated_tokens_total", "Tokens that were guessed by prompt lookup.");
  Counter& accepted_guesses_ = counter("treadle_speculation_accepted_tokens_total", "Guesses that were right.");
  Gauge& running_ = gauge("treadle_replies_running", "Replies that are being computed.");
  Gauge& waiting_ = gauge("treadle_replies_waiting", "Replies that have not started, or are paused.");
  Gauge& all_pages_ = gauge("treadle_pages", "Pages in the cache.");
  Gauge& held_pages_ = gauge("treadle_pages_held", "Pages that requests hold.");
  Gauge& cached_pages_ = gauge("treadle_pages_cached", "Pages that are kept only for their prefix.");
};

}  // namespace treadle::server

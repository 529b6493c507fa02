#include "server/generation_lane.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"

namespace treadle::server {

GenerationLane::GenerationLane(const ModelSource& source, const Devices& devices, const ServiceOptions& options,
                               Metrics& metrics)
    : Lane(source, options, metrics),
      engine_(options.make_engine ? options.make_engine(source.checkpoint, devices, source.engine)
                                  : std::make_unique<Engine>(source.checkpoint, devices, source.engine)),
      batcher_(*engine_, model_.tokenizer, source.batcher) {
  model_.context = engine_->limits().context;
  publish_statistics();
}

void GenerationLane::admit(GenerationJob& job) {
  if (const std::int64_t replies = std::ssize(job.prompts) * job.choices; replies < 1 || replies > kMaxInputs) {
    fail<LimitError>("the request asks for {} replies, but must ask for 1 to {}", replies, kMaxInputs);
  }
  for (const GenerationRequest& request : job.prompts) {
    batcher_.check(request, job.choices);
    job.tokens += std::ssize(request.prompt);
  }
  take_place(job);
}

void GenerationLane::start(const std::shared_ptr<GenerationJob>& job) {
  try {
    jobs_.push_back(job);
    job->ids.reserve(job->prompts.size());
    for (GenerationRequest& request : job->prompts) {
      job->ids.push_back(batcher_.submit(std::move(request), job->choices));
      Prompt& prompt = prompts_[job->ids.back()] = {.job = job, .index = job->ids.size() - 1};
      prompt.last_token.resize(job->choices);
    }
  } catch (...) {
    fail_job(job, std::current_exception());
  }
}

bool GenerationLane::sweep() {
  for (std::size_t index = jobs_.size(); index-- > 0;) {
    if (!jobs_[index]->is_wanted()) end(std::shared_ptr(jobs_[index]), Outcome::cancelled);
  }
  publish_statistics();
  return !jobs_.empty();
}

void GenerationLane::step() {
  const Clock::time_point step_start = Clock::now();
  std::vector<BatchEvent> events = batcher_.step();
  const Clock::time_point step_end = Clock::now();
  // A client that has its reply finds it counted.
  publish_statistics();
  for (BatchEvent& event : events) take_event(std::move(event), step_start, step_end);
}

void GenerationLane::take_event(BatchEvent event, Clock::time_point step_start, Clock::time_point step_end) {
  const auto found = prompts_.find(event.request);
  if (found == prompts_.end()) return;  // another of its job's prompts has failed in this step
  Prompt& prompt = found->second;
  const std::shared_ptr<GenerationJob> job = prompt.job;
  if (event.error) return fail_job(job, event.error);

  if (event.started) queue_wait_.observe(seconds_between(job->arrival, step_start));
  if (!event.tokens.empty()) {
    const std::optional<Clock::time_point> last = std::exchange(prompt.last_token[event.choice], step_end);
    (last ? token_gap_ : first_token_).observe(seconds_between(last.value_or(job->arrival), step_end));
  }
  const std::size_t index = prompt.index;
  if (event.is_last && ++job->finished_prompts == job->ids.size()) end(job, Outcome::finished);
  deliver(job, [job, index, event = std::move(event)] { return job->on_event(index, event); });
}

void GenerationLane::end(const std::shared_ptr<GenerationJob>& job, Outcome outcome) {
  for (const RequestId id : job->ids) {
    batcher_.cancel(id);
    prompts_.erase(id);
  }
  std::erase(jobs_, job);
  publish_statistics();
  give_up_place(*job, outcome);
}

void GenerationLane::fail_job(const std::shared_ptr<GenerationJob>& job, const std::exception_ptr& error) {
  end(job, Outcome::failed);
  deliver_error(job, error);
}

void GenerationLane::fail_all(const std::exception_ptr& error) {
  for (const std::shared_ptr<GenerationJob>& job : std::exchange(jobs_, {})) fail_job(job, error);
}

void GenerationLane::publish_statistics() {
  const BatcherStatistics now = batcher_.statistics();
  for (const auto& [series, total] : {std::pair{&prompt_tokens_, now.prompt_tokens},
                                      {&cached_tokens_, now.cached_tokens},
                                      {&generated_tokens_, now.generated_tokens},
                                      {&pauses_, now.pauses},
                                      {&guessed_tokens_, now.guessed_tokens},
                                      {&accepted_guesses_, now.accepted_guesses}}) {
    series->set_total(static_cast<double>(total));
  }
  for (const auto& [series, count] : {std::pair{&running_, now.running},
                                      {&waiting_, now.waiting},
                                      {&all_pages_, now.total_pages},
                                      {&held_pages_, now.held_pages},
                                      {&cached_pages_, now.cached_pages}}) {
    series->set(static_cast<double>(count));
  }
}

}  // namespace treadle::server

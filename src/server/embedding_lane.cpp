#include "server/embedding_lane.h"

#include <utility>

#include "base/fail.h"

namespace treadle::server {

EmbeddingLane::EmbeddingLane(const ModelSource& source, const Devices& devices, const ServiceOptions& options,
                             Metrics& metrics)
    : Lane(source, options, metrics),
      embedder_(source.checkpoint, devices, source.engine,
                model_.task == Task::rerank ? Pooling::rank : source.pooling) {
  const ModuleList& modules = embedder_.modules();
  check_modules_for(model_.task, modules, model_.name());
  model_.context = modules.max_tokens;
  model_.dimensions = modules.dimensions;
  model_.whole_text.emplace(model_.tokenizer, modules);
  model_.truncated_text.emplace(model_.tokenizer, modules, EmbeddingTextOptions{.truncate = true});
}

void EmbeddingLane::admit(EmbeddingJob& job) {
  if (job.inputs.empty() || std::ssize(job.inputs) > kMaxInputs) {
    fail<LimitError>("the request has {} texts, but must have from 1 to {}", job.inputs.size(), kMaxInputs);
  }
  for (std::size_t index = 0; index < job.inputs.size(); ++index) {
    try {
      embedder_.check(job.inputs[index]);
    } catch (const Error& error) {
      fail<ValueError>("at index {}, {}", index, error.what());
    }
    job.tokens += std::ssize(job.inputs[index].tokens);
  }
  take_place(job);
}

void EmbeddingLane::start(const std::shared_ptr<EmbeddingJob>& job) {
  try {
    turns_.push_back(job);
  } catch (...) {
    end(job, Outcome::failed, std::current_exception());
  }
}

bool EmbeddingLane::sweep() {
  for (const std::shared_ptr<EmbeddingJob>& job : turns_) {
    if (!job->is_wanted()) end(job, Outcome::cancelled);
  }
  std::erase_if(turns_, [](const auto& job) { return job->has_ended; });
  return !turns_.empty();
}

void EmbeddingLane::step() {
  std::vector<EmbeddingInput> inputs;
  std::vector<std::shared_ptr<EmbeddingJob>> owners;
  // Until the step is full, or a whole round of jobs has had no text left.
  for (std::size_t passed = 0; passed < turns_.size();) {
    const std::shared_ptr<EmbeddingJob> job = turns_.front();
    if (job->taken == job->inputs.size()) {
      ++passed;
    } else {
      inputs.push_back(job->inputs[job->taken]);
      if (embedder_.step_size(inputs) < inputs.size()) break;
      if (job->taken++ == 0) queue_wait_.observe(seconds_between(job->arrival, Clock::now()));
      owners.push_back(job);
      passed = 0;
    }
    turns_.push_back(job);
    turns_.pop_front();
  }
  run(std::span(inputs).first(owners.size()), owners);
}

void EmbeddingLane::run(std::span<const EmbeddingInput> inputs, Jobs owners) {
  std::vector<std::vector<float>> vectors;
  try {
    vectors = embedder_.step(inputs);
  } catch (const Error&) {
    if (inputs.size() == 1) return end(owners.front(), Outcome::failed, std::current_exception());
    // One at a time, so that a text fails no request but its own.
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      if (!owners[index]->has_ended) run(inputs.subspan(index, 1), owners.subspan(index, 1));
    }
    return;
  }
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const std::shared_ptr<EmbeddingJob>& job = owners[index];
    prompt_tokens_.add(static_cast<double>(inputs[index].tokens.size()));
    job->vectors.push_back(std::move(vectors[index]));
    if (job->vectors.size() < job->inputs.size()) continue;
    end(job, Outcome::finished);
    deliver(job, [job] {
      job->on_vectors(job->vectors);
      return true;
    });
  }
}

void EmbeddingLane::end(const std::shared_ptr<EmbeddingJob>& job, Outcome outcome, const std::exception_ptr& error) {
  if (std::exchange(job->has_ended, true)) return;
  give_up_place(*job, outcome);
  if (error) deliver_error(job, error);
}

void EmbeddingLane::fail_all(const std::exception_ptr& error) {
  for (const std::shared_ptr<EmbeddingJob>& job : turns_) end(job, Outcome::failed, error);
}

}  // namespace treadle::server

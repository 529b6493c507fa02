#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "engine/embedder.h"
#include "server/lane.h"

namespace treadle::server {

struct EmbeddingJob : Job {
  using Job::Job;

  std::vector<EmbeddingInput> inputs;
  OnVectors on_vectors;

  /// How many inputs have been put into a step.
  std::size_t taken = 0;
  std::vector<std::vector<float>> vectors;
  bool has_ended = false;
};

/// Takes requests through an Embedder. They fill a step in turns, a text each, so a query does not wait for a corpus.
class EmbeddingLane final : public Lane {
 public:
  EmbeddingLane(const ModelSource& source, const Devices& devices, const ServiceOptions& options, Metrics& metrics);

  void admit(EmbeddingJob& job);
  void start(const std::shared_ptr<EmbeddingJob>& job);
  bool sweep() override;

 private:
  using Jobs = std::span<const std::shared_ptr<EmbeddingJob>>;

  void step() override;
  void fail_all(const std::exception_ptr& error) override;

  /// `owners` has the job of each input.
  void run(std::span<const EmbeddingInput> inputs, Jobs owners);
  /// Does nothing the second time. The job stays in `turns_` until the next sweep.
  void end(const std::shared_ptr<EmbeddingJob>& job, Outcome outcome, const std::exception_ptr& error = nullptr);

  Embedder embedder_;
  /// The first has the next turn.
  std::deque<std::shared_ptr<EmbeddingJob>> turns_;
};

}  // namespace treadle::server

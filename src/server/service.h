#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/http/http.h"
#include "server/served_model.h"

namespace treadle::server {

struct ServiceOptions {
  /// How many requests a model holds beyond those that it can compute at once.
  std::int64_t queue = 256;
  /// A step that has taken longer than this has stalled.
  std::chrono::duration<double> stall = std::chrono::seconds(120);
  /// If set, makes the engine of a model that generates, in place of Engine's constructor.
  std::function<std::unique_ptr<Engine>(const Checkpoint&, const Devices&, const EngineOptions&)> make_engine;
};

/// The most texts, or prompts times choices, in one request.
inline constexpr std::int64_t kMaxInputs = 2048;

/// The most tokens in the inputs of all the requests that a model holds.
inline constexpr std::int64_t kMaxHeldTokens = 16 << 20;

/// Takes an event of the request's `prompt`th prompt, and returns whether the rest of the request is still wanted.
using OnEvent = std::function<bool(std::size_t prompt, const BatchEvent& event)>;

/// Takes a result for each input, in order.
using OnVectors = std::function<void(std::vector<std::vector<float>>& vectors)>;

/// The loaded models, and the one thread that steps them all. Models that have work get equal shares of its time.
/// Any thread may call anything here, and no call waits for a step.
///
/// generate() and embed() check a request and queue it whole, or throw: what the model's own check does, LimitError
/// past kMaxInputs or kMaxHeldTokens, and a 503 if the queue is full. From then on:
/// - The callback runs on a thread apart from the engine's, one call at a time and in order. It may format, but not
///   wait.
/// - An error of the engine's, or one that the callback throws, goes to `client.fail()` and ends the whole request. So
///   no event that the callback sees has an error.
/// - If the client leaves, the work stops within a step, and the callback is called no more.
class Service {
 public:
  /// Loads the models. Throws what loading does, and ValueError if two share a name. `metrics` must outlive it.
  Service(std::span<const ModelSource> sources, const Devices& devices, const ServiceOptions& options,
          Metrics& metrics);
  /// Waits for the step in progress, and drops all other work.
  ~Service();

  /// In the order given.
  std::vector<const ServedModel*> models() const;

  /// The model that a request's `model` field means, among those of a task or among all. With no name it is the first,
  /// and if there is only one, an unknown name means it too. Otherwise an unknown name is a 404 that lists the models,
  /// and that of a model with another task is a 400.
  const ServedModel& find(std::optional<Task> task, const std::optional<std::string>& name) const;

  /// Each prompt gets `choices` replies, and its own last event.
  void generate(const ServedModel& model, std::vector<GenerationRequest> prompts, std::int64_t choices,
                const Responder& client, OnEvent on_event);

  /// For a model that reranks, each result is one score.
  void embed(const ServedModel& model, std::vector<EmbeddingInput> inputs, const Responder& client,
             OnVectors on_vectors);

  /// Throws a 503 while a step has stalled, and after announce_stop().
  void check_health() const;

  /// Asks whoever checks the health to send no more requests. Those that come are still served.
  void announce_stop();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace treadle::server

#include "server/service.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "server/embedding_lane.h"
#include "server/errors.h"
#include "server/generation_lane.h"

namespace treadle::server {
namespace {

void refuse_shared_names(std::span<const ModelSource> sources) {
  std::set<std::string_view> seen;
  for (const ModelSource& source : sources) {
    for (const std::string& name : source.names) {
      if (!seen.insert(name).second) {
        fail<ValueError>("two models are named \"{}\". Give one another name, as in NAME=MODEL", printable(name));
      }
    }
  }
}

std::string list_of(std::span<const ServedModel* const> models) {
  std::string list;
  for (const ServedModel* model : models) list += (list.empty() ? "" : ", ") + model->name();
  return list;
}

}  // namespace

class Service::State {
 public:
  State(std::span<const ModelSource> sources, const Devices& devices, const ServiceOptions& options, Metrics& metrics)
      : stall_seconds_(options.stall.count()) {
    refuse_shared_names(sources);
    for (const ModelSource& source : sources) {
      if (task_of(source) == Task::generate) {
        shares_.push_back({std::make_unique<GenerationLane>(source, devices, options, metrics)});
      } else {
        shares_.push_back({std::make_unique<EmbeddingLane>(source, devices, options, metrics)});
      }
    }
  }

  std::vector<const ServedModel*> models() const {
    std::vector<const ServedModel*> all;
    all.reserve(shares_.size());
    for (const Share& share : shares_) all.push_back(&share.lane->model());
    return all;
  }

  template <class KindOfLane, class KindOfJob>
  void submit(const ServedModel& model, const std::shared_ptr<KindOfJob>& job) {
    const auto share = std::ranges::find(shares_, &model, [](const Share& each) { return &each.lane->model(); });
    auto& lane = dynamic_cast<KindOfLane&>(*share->lane);
    lane.admit(*job);
    try {
      engine_.post([&lane, job] { lane.start(job); });
    } catch (...) {
      lane.give_up_place(*job, Lane::Outcome::failed);
      throw;
    }
  }

  void announce_stop() { is_stopping_ = true; }

  void check_health() const {
    if (is_stopping_) throw ApiError(503, "the server is about to stop", "stopping");
    if (const double seconds = seconds_between(step_start_, Clock::now()); seconds > stall_seconds_) {
      throw ApiError(503, fmt::format("a step has not ended after {:.1f} seconds", seconds), "stalled");
    }
  }

 private:
  /// Later than any time, so it is never long ago.
  static constexpr Clock::time_point kNoStep = Clock::time_point::max();

  struct Share {
    std::unique_ptr<Lane> lane;
    double seconds_used = 0;
  };

  /// Steps the busy model that has had the least time. False if none is busy.
  bool take_turn() {
    Share* next = nullptr;
    for (Share& share : shares_) {
      if (!share.lane->sweep()) continue;
      // Being idle saves up no time.
      share.seconds_used = std::max(share.seconds_used, least_used_);
      if (next == nullptr || share.seconds_used < next->seconds_used) next = &share;
    }
    if (next == nullptr) return false;

    least_used_ = next->seconds_used;
    step_start_ = Clock::now();
    next->seconds_used += next->lane->run_step();
    step_start_ = kNoStep;
    return true;
  }

  double stall_seconds_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<Clock::time_point> step_start_ = kNoStep;
  std::vector<Share> shares_;
  double least_used_ = 0;
  /// Last, so that it stops before the lanes go.
  TaskThread engine_{[this] { return take_turn(); }};
};

Service::Service(std::span<const ModelSource> sources, const Devices& devices, const ServiceOptions& options,
                 Metrics& metrics)
    : state_(std::make_unique<State>(sources, devices, options, metrics)) {}

Service::~Service() = default;

std::vector<const ServedModel*> Service::models() const { return state_->models(); }

const ServedModel& Service::find(std::optional<Task> task, const std::optional<std::string>& name) const {
  std::vector<const ServedModel*> able;
  for (const ServedModel* model : models()) {
    const bool is_able = !task || model->task == *task;
    if (name && std::ranges::count(model->names, *name) > 0) {
      if (is_able) return *model;
      throw ApiError(400, fmt::format("{} is served to {}, not to {}", *name, name_of(model->task), name_of(*task)),
                     "model_not_supported", "model");
    }
    if (is_able) able.push_back(model);
  }
  if (able.empty()) {
    throw ApiError(404, fmt::format("no model is served to {}. The models are {}", name_of(*task), list_of(models())),
                   "model_not_found", "model");
  }
  if (able.size() == 1 || !name || name->empty()) return *able.front();
  throw ApiError(404, fmt::format("there is no model \"{}\". Choose from {}", printable(*name), list_of(able)),
                 "model_not_found", "model");
}

void Service::generate(const ServedModel& model, std::vector<GenerationRequest> prompts, std::int64_t choices,
                       const Responder& client, OnEvent on_event) {
  auto job = std::make_shared<GenerationJob>(client);
  job->prompts = std::move(prompts);
  job->choices = choices;
  job->on_event = std::move(on_event);
  state_->submit<GenerationLane>(model, job);
}

void Service::embed(const ServedModel& model, std::vector<EmbeddingInput> inputs, const Responder& client,
                    OnVectors on_vectors) {
  auto job = std::make_shared<EmbeddingJob>(client);
  job->inputs = std::move(inputs);
  job->on_vectors = std::move(on_vectors);
  state_->submit<EmbeddingLane>(model, job);
}

void Service::check_health() const { state_->check_health(); }

void Service::announce_stop() { state_->announce_stop(); }

}  // namespace treadle::server

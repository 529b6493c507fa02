#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/memory_plan.h"
#include "engine/runner.h"
#include "engine/scheduler.h"
#include "engine/split.h"

namespace treadle {

struct EngineOptions {
  MemoryOptions memory;
  /// The most tokens in one step. It changes speed and memory, and never a result.
  std::int64_t chunk = kDefaultChunk;
  Execution execution = Execution::fused;
  PlanObserver on_plan;
};

/// The model that an engine with these options runs.
std::shared_ptr<const Model> load_for_engine(const Checkpoint& checkpoint, const LayerDevices& devices,
                                             const EngineOptions& options, std::int64_t context);

/// A loaded model with a scheduler and a runner. Add sequences to the scheduler, and step while it has work.
/// It serves one thread at a time.
class Engine {
 public:
  /// Throws what split_layers() and fit_memory() do before it loads anything, and UnsupportedError for an
  /// encoder. The engine keeps no reference to the checkpoint.
  Engine(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options = {});

  /// For a model that was loaded in some other way, with these limits.
  Engine(const SchedulerLimits& limits, std::unique_ptr<Stepper> stepper);

  const SchedulerLimits& limits() const { return scheduler_.limits(); }
  Scheduler& scheduler() { return scheduler_; }
  /// Only of an engine that loaded its model itself.
  const Runner& runner() const { return dynamic_cast<const Runner&>(*stepper_); }

  /// Runs one step, if any token is pending, and returns the rows of logits that it gave. There may be none.
  std::span<const LogitRow> step();

  /// The same in two halves, for a step of the caller's choice: see Scheduler::plan() and Stepper.
  std::int64_t depth() const { return stepper_->depth(); }
  StepId start(std::span<const Slice> chosen) { return start_planned(scheduler_.plan(chosen)); }
  std::span<const LogitRow> finish(StepId step);

  /// Copies the recurrent state of every layer.
  void copy_slot(PageId from, PageId to) { stepper_->copy_slot(from, to); }

  /// The logits of the last step's `row`, for the caller to use or change until the next call. Throws ValueError if one
  /// is not finite, which leaves the other rows good.
  std::span<float> logits(std::int64_t row);

 private:
  /// What is decided from the headers.
  struct Outline {
    Outline(const Checkpoint& checkpoint, const Devices& given, const EngineOptions& options);

    SchedulerLimits limits;
    LayerDevices devices;
  };

  Engine(const Checkpoint& checkpoint, const EngineOptions& options, const Outline& outline);

  StepId start_planned(std::span<const Slice> planned);

  Scheduler scheduler_;
  std::unique_ptr<Stepper> stepper_;
  std::span<const LogitRow> rows_;
  std::vector<float> logits_;
};

}  // namespace treadle

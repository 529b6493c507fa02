#pragma once

#include <cstdint>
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

/// A loaded model with a scheduler and a runner. Add sequences to the scheduler, and step while it has work.
/// It serves one thread at a time.
class Engine {
 public:
  /// Throws what split_layers() and fit_memory() do before it loads anything, and UnsupportedError for an
  /// encoder. The engine keeps no reference to the checkpoint.
  Engine(const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options = {});

  const SchedulerLimits& limits() const { return scheduler_.limits(); }
  Scheduler& scheduler() { return scheduler_; }
  const Runner& runner() const { return runner_; }

  /// Runs one step, if any token is pending, and returns the rows of logits that it gave. There may be none.
  std::span<const LogitRow> step() { return run(scheduler_.plan()); }

  /// The same for a step of the caller's choice: see Scheduler::plan().
  std::span<const LogitRow> step(std::span<const Slice> chosen) { return run(scheduler_.plan(chosen)); }

  /// Copies the recurrent state of every layer.
  void copy_slot(PageId from, PageId to) { runner_.copy_slot(from, to); }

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

  std::span<const LogitRow> run(std::span<const Slice> planned);

  Scheduler scheduler_;
  Runner runner_;
  std::span<const LogitRow> rows_;
  std::vector<float> logits_;
};

}  // namespace treadle

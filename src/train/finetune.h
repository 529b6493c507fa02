#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "base/progress.h"
#include "engine/engine.h"
#include "models/adapter.h"
#include "train/dataset.h"
#include "train/run_folder.h"
#include "train/schedule.h"

namespace treadle::train {

/// docs/finetune.md explains each.
struct FinetuneOptions {
  std::filesystem::path data;
  std::optional<std::filesystem::path> validation_data;
  /// The share of the examples that is held out if there is no such file.
  std::optional<float> validation_split;
  ReadOptions reading;

  /// Its seed also picks the held-out examples, and the order of the rest.
  AdapterSettings adapter{.rank = 16, .alpha = 32};
  /// An adapter to train further, in place of a new one.
  std::optional<std::filesystem::path> start;

  ScheduleOptions schedule;
  float weight_decay = 0;
  float clip = 1;
  /// That of the DeviceOptions with which the devices were opened.
  std::string isa;

  // The rest change no bit of the result.
  std::filesystem::path folder;
  bool overwrite = false;
  /// Nothing recomputes activations only if they would take much of the memory.
  std::optional<bool> recompute;
  /// In steps. By default ten times in a run, and once a minute.
  std::optional<std::int64_t> validate_every;
  std::optional<std::int64_t> save_every;
};

struct StepReport {
  /// Counted from 1.
  std::int64_t step = 0;
  std::int64_t steps = 0;
  LogRow row;
  /// Those that went through the model, and those that had a loss.
  std::int64_t tokens = 0;
  std::int64_t learned_tokens = 0;
  double seconds = 0;
};

/// Whoever watches a run.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void read_data(const Progress& progress) = 0;
  /// The checks have passed, and the model is loaded.
  virtual void started() = 0;
  virtual void stepped(const StepReport& report) = 0;
  virtual void validated(std::int64_t step, float loss) = 0;
  virtual void saved(const Log& log) = 0;
  /// Is asked before each run of the model.
  virtual bool wants_to_stop() = 0;
};

/// Trains an adapter and writes it to its folder, or goes on from the checkpoint there. If the observer stops it, it
/// saves a checkpoint and returns false. The data, the settings and the folder are checked before the weights load.
bool finetune(Checkpoint checkpoint, const Devices& devices, const EngineOptions& engine,
              const FinetuneOptions& options, Observer& observer);

}  // namespace treadle::train

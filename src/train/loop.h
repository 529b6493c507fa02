#pragma once

#include "train/finetune.h"
#include "train/learner.h"

namespace treadle::train {

/// The `between` of a Learner for run_steps(). It leaves the step at hand if the observer wants to stop.
void stop_if_wanted(Observer& observer);

/// Takes a run from wherever it has got to, with its validations and checkpoints, and saves where it ends. False if
/// the observer stopped it.
bool run_steps(SavedRun run, const Data& data, Schedule& schedule, Learner& learner, const RunFolder& folder,
               const FinetuneOptions& options, Observer& observer);

}  // namespace treadle::train

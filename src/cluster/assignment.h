#pragma once

#include <cstdint>
#include <vector>

#include "cluster/peers.h"
#include "engine/engine.h"

namespace treadle::cluster {

/// What rank 0 decides for all.
struct Assignment {
  SchedulerLimits limits;
  /// Where each rank's layers stop.
  std::vector<std::int64_t> stops;
};

/// Every rank calls this with its own files, device and options, and all get the same result. Nothing is loaded.
///
/// On rank 0, throws ValueError if another has a different build, model or option, UnsupportedError for a model that
/// cannot be split, and what split_layers() and fit_memory() do.
Assignment agree(Peers& peers, const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options);

}  // namespace treadle::cluster

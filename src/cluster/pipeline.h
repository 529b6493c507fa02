#pragma once

// A model whose layers lie on several ranks. Rank 0 has the only engine: it schedules, runs the first layers, and
// sends each step round the ring. It also has the head, so a tied table is stored once, and what comes back is a row of
// hidden states in place of a far wider row of logits.
//
// In both functions, `devices` has the rank's one device, and perhaps a share for each rank. Both throw what agree()
// and loading do, and DeviceError once the job has failed.

#include <memory>

#include "cluster/peers.h"
#include "engine/engine.h"

namespace treadle::cluster {

/// For rank 0. Returns once every rank has loaded its layers. `peers` must outlive the engine.
std::unique_ptr<Engine> lead(Peers& peers, const Checkpoint& checkpoint, const Devices& devices,
                             const EngineOptions& options);

/// For each other rank. Returns when that engine has gone. The caller reports what it throws to rank 0.
void follow(Peers& peers, const Checkpoint& checkpoint, const Devices& devices, const EngineOptions& options);

}  // namespace treadle::cluster

#pragma once

// A driver that computes with OpenCL, but is as unforgiving as the driver's contract allows.

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "backends/gpu/driver.h"

namespace treadle::test {

struct StrictOptions {
  static constexpr std::int64_t kPageBytes = 64 << 10;

  std::string name = "strict:0";
  std::uint64_t seed = 1;
  /// The chance that queueing a command lets a random part of the queue run. At 0, a command runs only once a download,
  /// finish() or a peer's wait needs it. At 1, all run at once.
  double haste = 0.25;
  std::int64_t memory_bytes = 256 << 20;
  std::int64_t largest_allocation = memory_bytes;
  bool tells_free_bytes = false;
  bool has_virtual_memory = false;
  bool captures = true;
  bool reaches_peers = true;
};

/// What a test can change and read at any time, even after the driver has gone.
struct StrictState {
  /// So many more allocations and mappings succeed.
  std::int64_t allocations_left = std::numeric_limits<std::int64_t>::max();
  bool fails_captures = false;
  /// Every call fails.
  bool is_lost = false;
  /// Of the copies that this device makes from a peer, the last byte is wrong.
  bool corrupts_peer_copies = false;
  /// As if the caller had left out each wait for an event.
  bool ignores_waits = false;
  /// Comes after each source that is compiled.
  std::string appended_source;
  /// Called before each launch is queued or captured.
  std::function<void()> before_launch;

  /// What has not been released.
  struct Live {
    /// Allocated or mapped.
    std::int64_t bytes = 0;
    std::int64_t memories = 0;
    std::int64_t modules = 0;
    std::int64_t captures = 0;
    std::int64_t events = 0;

    bool operator==(const Live&) const = default;
  } live;

  /// The calls that have succeeded.
  struct Calls {
    /// Mappings too.
    std::int64_t allocations = 0;
    std::int64_t compilations = 0;
    std::int64_t loads = 0;
    /// Outside captures.
    std::int64_t launches = 0;
    std::int64_t uploads = 0;
    std::int64_t downloads = 0;
    std::int64_t finishes = 0;
    std::int64_t captures = 0;
    std::int64_t replays = 0;
    std::int64_t waits = 0;
    std::int64_t peer_copies = 0;
  } calls;

  /// Each breach of the contract. It also throws DeviceError where it can, but a failed capture swallows that.
  std::vector<std::string> breaches;
};

/// Why there is no OpenCL device. Empty if there is one.
std::string opencl_absence();

/// New memory, and a page that was unmapped, hold bytes of 0xFF: NaN, or -1.
std::unique_ptr<gpu::Driver> make_strict_driver(const StrictOptions& options, std::shared_ptr<StrictState> state);

}  // namespace treadle::test

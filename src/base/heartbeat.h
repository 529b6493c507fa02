#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>

namespace treadle {

/// Called now and then by work that waits and has no progress to tell of. It may be empty. Throwing stops the work.
using Heartbeat = std::function<void()>;

inline constexpr std::chrono::milliseconds kHeartbeatInterval{50};

inline void sleep_with(const Heartbeat& heartbeat, std::chrono::milliseconds time) {
  for (; time.count() > 0; time -= kHeartbeatInterval) {
    if (heartbeat) heartbeat();
    std::this_thread::sleep_for(std::min(time, kHeartbeatInterval));
  }
}

}  // namespace treadle

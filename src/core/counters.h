#pragma once

#include <atomic>
#include <cstdint>

namespace treadle {

/// The slow steps that this process has taken so far. A warm step moves none of them.
struct Counters {
  std::atomic<std::int64_t> traces = 0;
  std::atomic<std::int64_t> plans_built = 0;
  std::atomic<std::int64_t> kernels_prepared = 0;
  std::atomic<std::int64_t> buffers_allocated = 0;
};

inline Counters& counters() {
  static Counters instance;
  return instance;
}

}  // namespace treadle

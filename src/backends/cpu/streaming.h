#pragma once

#include <cstdint>

#include "base/machine.h"
#include "treadle/dtype.h"

namespace treadle::cpu_backend {

/// How packed weights are read when tokens are few. It depends on a core's caches and prefetchers more than on its
/// instruction set, and changes no result.
struct Streaming {
  /// The panels that are read side by side.
  int streams;
  /// Far enough to hide the latency of memory, and near enough for all streams to fit the first-level cache.
  std::int64_t ahead_bytes;
  /// Up to so many tokens, it is faster to unpack weights in registers as they stream past than to use tiles.
  int most_tokens;
  /// The fewest panels that are worth a task.
  int task_panels;
};

Streaming choose_streaming(CpuCore core, std::int64_t lanes, DType weight);

}  // namespace treadle::cpu_backend

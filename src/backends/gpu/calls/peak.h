#pragma once

#include "backends/gpu/calls/types.h"

namespace treadle::gpu {

/// Each item does kPeakRounds instructions in each of kPeakChains independent chains.
enum { kPeakChains = 32, kPeakRounds = 128 };

struct PeakReadCall {
  i64 bytes;
  i64 streams;
  /// Of one pass over the memory.
  i64 groups;
};

struct PeakMultiplyCall {
  /// Any number that the compiler cannot know.
  i32 factor;
};

}  // namespace treadle::gpu

#pragma once

#include "backends/gpu/calls/types.h"

namespace treadle::gpu {

/// The most operands of a kernel, with its count of live rows and its fault.
enum { kMostRegions = 20 };

/// What every kernel is told.
struct Context {
  /// Of this dispatch: a launch with very many groups is cut into several.
  i64 first_group;
  /// Which of the launches that were started together this is.
  i32 step;
};

/// What was out of range.
enum FaultKind { kBadLiveRows, kBadIndex, kBadPosition, kBadSequence, kBadPage, kBadOffset, kBadLength, kCutLoop };

/// The first value outside [0, limit) that a kernel met. A kernel cannot throw, so it notes the fault and goes round
/// it.
struct Fault {
  i32 is_raised;
  i32 step;
  i64 kind;
  i64 value;
  i64 limit;
};

}  // namespace treadle::gpu

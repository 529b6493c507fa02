#pragma once

#include "backends/gpu/calls/types.h"

namespace treadle::gpu {

/// The strides of an operand [batch, time, channels] of any float type.
struct Timeline {
  i64 sequence;
  i64 time;
  i64 channel;
  i32 dtype;
};

struct CausalConvCall {
  i64 batch;
  i64 time;
  i64 channels;
  /// The steps that the state holds, one fewer than the taps.
  i64 carried;
  Timeline x;
  Timeline taps;
  Timeline state;
};

/// One step of all sequences.
struct LstmCall {
  i64 batch;
  i64 width;
};

}  // namespace treadle::gpu

#pragma once

#include "backends/gpu/calls/state_scan.h"

namespace treadle::gpu {

/// The sizes and strides of TokenSlots.
struct SlotsCall {
  i64 tokens;
  /// Of the state.
  i64 slots;
  i64 position_stride;
  i64 slot_stride;
};

struct SlotConvCall {
  SlotsCall places;
  i64 channels;
  /// The steps that the state holds, one fewer than the taps.
  i64 carried;
  /// From row to row.
  i64 x_stride;
  i64 tap_stride;
};

struct SlotScanCall {
  SlotsCall places;
  /// A scan over the tokens of the whole batch. Head h uses group h % groups, so it calls the groups its heads, and the
  /// rounds through them its sequences.
  StateScanCall scan;
};

}  // namespace treadle::gpu

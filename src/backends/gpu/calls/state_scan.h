#pragma once

#include "backends/gpu/calls/types.h"

namespace treadle::gpu {

/// An input as a matrix for each head of each sequence. Its rows are steps, or the keys of a state or of the rates.
struct ScanStrides {
  i64 sequence;
  i64 group;
  i64 row;
  i64 element;
  /// The heads that share a group.
  i64 heads_each;
};

struct StateScanCall {
  i64 batch;
  i64 time;
  i64 heads;
  i64 values;
  /// The groups of items that share a head's columns.
  i64 strips;
  /// The steps from one checkpoint to the next, and the count of those.
  i64 interval;
  i64 checkpoints;
  i32 keys;
  /// The items that share a column: a power of two, up to a subgroup.
  i32 lanes;
  ScanStrides q;
  ScanStrides k;
  ScanStrides v;
  ScanStrides state;
  ScanStrides decay_or_step;
  ScanStrides a_or_rate;
  ScanStrides b;
  ScanStrides d_output;
  ScanStrides d_last_state;
};

}  // namespace treadle::gpu

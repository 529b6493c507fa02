#pragma once

#include "backends/gpu/calls/teams.h"

namespace treadle::gpu {

/// What is known of some of a row's elements.
struct RowSummary {
  /// The sum of integers, or the key of the extreme.
  i64 integer;
  /// The column of the extreme.
  i64 column;
  /// The sum of floats, or of their exponentials after `peak` is taken off.
  float total;
  float peak;
};

/// The values of the macro SUMMING, which says what fields of a summary count.
enum Summing { kOfFloats, kOfIntegers, kOfExtremes, kOfExponentials };

enum { kReducedByItem = 2 * kTeamBatch, kScannedByItem = 4 };

/// One round of a reduction, in which each team sums up one chunk of a row.
struct ReduceCall {
  TeamRows x;
  /// The elements or the summaries that each row has before this round, and the summaries that it has after.
  i64 terms;
  i64 chunks;
  /// Whether neighbouring items take neighbouring rows, as those lie closer than columns. The bits are the same.
  i32 across_rows;
  i32 reduction;
};

/// Each team scans one chunk of a row.
struct CumsumCall {
  TeamRows x;
  i64 chunks;
  i32 reversed;
};

}  // namespace treadle::gpu

// How the items of a team share a row of floats. A team's size follows from the width alone, so a row's bits depend on
// neither its strides nor the other rows.

#include "backends/gpu/calls/teams.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/subgroups.cl"
#include "backends/gpu/kernels/view.cl"

/// One item's part of a row: `count` elements, one in every `team` from `column` on.
struct Share {
  Bytes data;
  /// Where those elements lie in `data`.
  i64 start;
  i64 step;
  i64 count;
  i64 column;
  i32 team;
  i32 dtype;
};

/// Successive elements of a share.
struct Batch {
  float at[kTeamBatch];
};

#define FOR_EACH_BATCH(first, share) for (i64 first = 0; first < (share).count; first += kTeamBatch)
#define FOR_EACH_IN_BATCH(k) UNROLL_FOR_REGISTERS for (int k = 0; k < kTeamBatch; ++k)

/// The number of this item's team, of all in the launch.
#define TEAM_NUMBER(team) (GROUP * (GROUP_SIZE / int(team)) + ITEM / int(team))

/// The share that starts at `column` and stops before `stop`.
FUNCTION Share share_between(Bytes data, const View view, i64 row, int team, i64 column, i64 stop) {
  const i64 start = row_start(view, row) + column * view.step;
  const i64 count = column < stop ? quotient(stop - column + team - 1, team) : 0;
  const Share share = {data, start, team * view.step, count, column, team, view.dtype};
  return share;
}

/// This item's share of a whole row. Past the live rows it is empty, as such an item must still reach the barriers.
FUNCTION Share share_of(Bytes data, const View view, i64 row, int team, i64 live_rows) {
  return share_between(data, view, row, team, ITEM % team, row < live_rows ? view.width : 0);
}

FUNCTION i64 column_of(const Share share, i64 element) { return share.column + element * share.team; }

/// Past the share's end, the batch holds `padding`.
FUNCTION Batch load_batch(const Share share, i64 first, float padding) {
  const i64 start = share.start + first * share.step;
  const int count = int(min64(share.count - first, kTeamBatch));
  Batch batch;
  if (share.dtype == DTYPE_F32) {
    FOR_EACH_IN_BATCH(k) batch.at[k] = k < count ? AT(float, share.data, start + k * share.step) : padding;
  } else {
    u16 bits[kTeamBatch];
    FOR_EACH_IN_BATCH(k) bits[k] = k < count ? AT(u16, share.data, start + k * share.step) : u16(0);
    FOR_EACH_IN_BATCH(k) {
      const float value = share.dtype == DTYPE_F16 ? f16_to_float(bits[k]) : bf16_to_float(bits[k]);
      batch.at[k] = k < count ? value : padding;
    }
  }
  return batch;
}

/// Into the share's columns of a dense row of its type, which starts at element `start` of `result`.
FUNCTION void store_batch(WrittenBytes result, i64 start, const Share share, i64 first, const Batch batch) {
  FOR_EACH_IN_BATCH(k) {
    if (first + k < share.count) store_float(result, start + column_of(share, first + k), share.dtype, batch.at[k]);
  }
}

/// As a tree, which keeps the chain of roundings in a long row short.
FUNCTION float batch_sum(const Batch batch) {
  return ((batch.at[0] + batch.at[1]) + (batch.at[2] + batch.at[3])) +
         ((batch.at[4] + batch.at[5]) + (batch.at[6] + batch.at[7]));
}

/// The sum of the team's elements, which all its items get. Every item of the group must call this.
FUNCTION float team_sum(Exchange exchange, const Share share) {
  float sum = 0;
  FOR_EACH_BATCH(first, share) sum += batch_sum(load_batch(share, first, 0));
  return fold_items(exchange, kFoldSum, sum, share.team);
}

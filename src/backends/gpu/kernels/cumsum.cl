// A long row takes three steps: the totals of its chunks, the running sums of those, and then its own.

#include "backends/gpu/calls/reduce.h"
#include "backends/gpu/kernels/teams.cl"

// A sum is held as the bits of an i64 or of an f32, by the type of the row. Zero is the same in both.

FUNCTION int sum_type(int dtype) { return is_integer(dtype) ? DTYPE_I64 : DTYPE_F32; }

FUNCTION u64 added(int dtype, u64 a, u64 b) {
  return is_integer(dtype) ? a + b : as_uint(as_float(u32(a)) + as_float(u32(b)));
}

FUNCTION u64 load_term(Bytes data, i64 index, int dtype) {
  return is_integer(dtype) ? u64(load_integer(data, index, dtype)) : as_uint(load_float(data, index, dtype));
}

FUNCTION void store_sum(WrittenBytes data, i64 index, int dtype, u64 sum) {
  if (is_integer(dtype)) {
    AT(u64, data, index) = sum;
  } else {
    store_float(data, index, dtype, as_float(u32(sum)));
  }
}

FUNCTION i64 column_at(const CumsumCall call, i64 turn) {
  return call.reversed != 0 ? call.x.view.width - 1 - turn : turn;
}

/// Writes either the chunks' `totals`, or the running sums to `out`, going on from the `carries` if there are any.
KERNEL void scan_chunks(INPUT(x), INPUT(carries), OUTPUT(totals), OUTPUT(out), CALL(CumsumCall)) {
  SHARED u64 sums[GROUP_SIZE];
  const int dtype = call.x.view.dtype;
  const int team = int(call.x.team);
  const int member = ITEM % team;
  const i64 task = TEAM_NUMBER(team);
  const i64 row = quotient(task, call.chunks);
  const i64 chunk = task - row * call.chunks;
  const bool is_live = row < LIVE_ROWS(call.x.view);
  const i64 start = row_start(call.x.view, row);
  const i64 first = (chunk * team + member) * kScannedByItem;
  const i64 stop = is_live ? min64(first + kScannedByItem, call.x.view.width) : 0;

  u64 sum = 0;
  for (i64 turn = first; turn < stop; ++turn) {
    sum = added(dtype, sum, load_term(BYTES(x), start + column_at(call, turn) * call.x.view.step, dtype));
  }
  sums[ITEM] = sum;
  BARRIER();
  for (int distance = 1; distance < team; distance *= 2) {
    const u64 before = member >= distance ? sums[ITEM - distance] : 0;
    BARRIER();
    sums[ITEM] = added(dtype, before, sums[ITEM]);
    BARRIER();
  }

  if (IS_GIVEN(totals)) {
    if (is_live && member == team - 1) store_bits(WRITTEN_BYTES(totals), task, sum_type(dtype), sums[ITEM]);
  } else {
    const u64 carry = is_live && chunk > 0 ? load_bits(BYTES(carries), task - 1, sum_type(dtype)) : 0;
    u64 running = member > 0 ? sums[ITEM - 1] : 0;
    for (i64 turn = first; turn < stop; ++turn) {
      const i64 column = column_at(call, turn);
      running = added(dtype, running, load_term(BYTES(x), start + column * call.x.view.step, dtype));
      store_sum(WRITTEN_BYTES(out), row * call.x.view.width + column, dtype, added(dtype, carry, running));
    }
  }
}

// A reduction goes in rounds. Each sums up chunks of a fixed length, and the next takes their summaries as its rows.

#include "backends/gpu/calls/reduce.h"
#include "backends/gpu/kernels/teams.cl"

/// In the order of ops::Reduction.
enum Reduction { kSum, kMean, kMax, kMin, kArgmax, kArgmin, kLogsumexp };

IN_MEMORY(RowSummary)

FUNCTION RowSummary empty_summary(void) {
  const RowSummary summary = {SUMMING == kOfExtremes ? ~HIGHEST_KEY : 0, HIGHEST_KEY, 0, -INFINITY};
  return summary;
}

FUNCTION bool seeks_smallest(int reduction) { return reduction == kMin || reduction == kArgmin; }

FUNCTION RowSummary summary_of_integer(int reduction, i64 value, i64 column) {
  const RowSummary summary = {seeks_smallest(reduction) ? ~value : value, column, 0, 0};
  return summary;
}

/// A NaN is the extreme in either direction.
FUNCTION RowSummary summary_of_float(int reduction, float value, i64 column) {
  const RowSummary summary = {float_key(seeks_smallest(reduction) ? -value : value), column,
                              SUMMING == kOfExponentials ? 1 : value, value};
  return summary;
}

FUNCTION RowSummary merged(RowSummary a, const RowSummary b) {
  if (SUMMING == kOfFloats) {
    a.total += b.total;
  } else if (SUMMING == kOfIntegers) {
    a.integer = i64(u64(a.integer) + u64(b.integer));
  } else if (SUMMING == kOfExtremes) {
    if (b.integer > a.integer || (b.integer == a.integer && b.column < a.column)) a.column = b.column;
    a.integer = max64(a.integer, b.integer);
  } else {
    // Equal infinities have no difference, and a NaN spoils the total.
    const float scale = a.peak == b.peak ? 1 : exp(-fabs(a.peak - b.peak));
    a.total = b.peak > a.peak ? fma(a.total, scale, b.total) : fma(b.total, scale, a.total);
    a.peak = fmax(a.peak, b.peak);
  }
  return a;
}

FUNCTION RowSummary summary_of_share(int reduction, const Share x) {
  RowSummary summary = empty_summary();
  if (SUMMING == kOfIntegers || (SUMMING == kOfExtremes && is_integer(x.dtype))) {
    for (int at = 0; at < x.count; ++at) {
      const i64 value = load_integer(x.data, x.start + at * x.step, x.dtype);
      summary = merged(summary, summary_of_integer(reduction, value, column_of(x, at)));
    }
    return summary;
  }
  FOR_EACH_BATCH(first, x) {
    const Batch batch = load_batch(x, first, 0);
    FOR_EACH_IN_BATCH(k) {
      if (first + k >= x.count) continue;
      summary = merged(summary, summary_of_float(reduction, batch.at[k], column_of(x, first + k)));
    }
  }
  return summary;
}

FUNCTION void store_result(const ReduceCall call, Bytes x, WrittenBytes result, i64 row, const RowSummary summary) {
  const View view = call.x.view;
  if (SUMMING == kOfFloats) {
    store_float(result, row, view.dtype, call.reduction == kMean ? summary.total / float(view.width) : summary.total);
  } else if (SUMMING == kOfIntegers) {
    AT(i64, result, row) = summary.integer;
  } else if (SUMMING == kOfExponentials) {
    store_float(result, row, view.dtype, summary.peak + log(summary.total));
  } else if (call.reduction == kArgmax || call.reduction == kArgmin) {
    AT(i32, result, row) = i32(summary.column);
  } else {
    move_element(x, row_start(view, row) + summary.column * view.step, result, row, view.dtype);
  }
}

/// The first round is given no `earlier` summaries. The last writes results to `out`, and the others summaries.
KERNEL void reduce_chunks(INPUT(x), INPUT(earlier), OUTPUT(out), CALL(ReduceCall)) {
  SHARED RowSummary summaries[GROUP_SIZE];
  const bool across_rows = call.across_rows != 0;
  const int team = int(call.x.team);
  const int teams = GROUP_SIZE / team;
  const int member = across_rows ? ITEM / teams : ITEM % team;
  const i64 task = GROUP * teams + (across_rows ? ITEM % teams : ITEM / team);
  const i64 inner = across_rows ? call.x.view.rows : call.chunks;
  const i64 outer = quotient(task, inner);
  const i64 row = across_rows ? task - outer * inner : outer;
  const i64 chunk = across_rows ? outer : task - outer * inner;
  const bool is_live = row < LIVE_ROWS(call.x.view) && chunk < call.chunks;
  const i64 first = chunk * team * kReducedByItem + member;
  const i64 stop = is_live ? min64((chunk + 1) * team * kReducedByItem, call.terms) : 0;

  RowSummary own = empty_summary();
  if (IS_GIVEN(earlier)) {
    for (i64 at = first; at < stop; at += team) own = merged(own, ELEMENT(RowSummary, earlier, row * call.terms + at));
  } else {
    own = summary_of_share(call.reduction, share_between(BYTES(x), call.x.view, row, team, first, stop));
  }
  summaries[ITEM] = own;
  BARRIER();
  for (int distance = team / 2; distance > 0; distance /= 2) {
    const int other = ITEM + distance * (across_rows ? teams : 1);
    if (member < distance) summaries[ITEM] = merged(summaries[ITEM], summaries[other]);
    BARRIER();
  }

  if (is_live && member == 0) {
    if (call.chunks > 1) {
      ELEMENT(RowSummary, out, row * call.chunks + chunk) = summaries[ITEM];
    } else {
      store_result(call, BYTES(x), WRITTEN_BYTES(out), row, summaries[ITEM]);
    }
  }
}

#include "backends/gpu/calls/weight.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/view.cl"

/// How many rows a kernel with a TakeCall writes.
#define TAKEN_ROWS (call.ignores_live_rows != 0 ? call.destination.rows : LIVE_ROWS(call.destination))

/// The table's row for this row of the destination, or -1 if its index is bad.
#define TABLE_ROW(row) \
  (IS_GIVEN(indices) ? chosen_row(FAULTS, BYTES(indices), call.indices, call.choices, call.taken, row) : (row))

FUNCTION i64 chosen_row(Faults faults, Bytes indices, const View view, i64 choices, i64 taken, i64 row) {
  const i64 index = load_integer(indices, row_start(view, row), view.dtype);
  return is_within(faults, kBadIndex, index, choices) ? quotient(row, taken) * choices + index : -1;
}

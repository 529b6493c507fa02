// Reads and writes by index.

#include "backends/gpu/calls/indexed.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/view.cl"

KERNEL void gather_elements(INPUT(source), INPUT(indices), OUTPUT(out), CALL(GatherCall)) {
  if (GLOBAL_ITEM >= LIVE_ROWS(call.indices)) return;
  const i64 index = load_integer(BYTES(indices), row_start(call.indices, GLOBAL_ITEM), call.indices.dtype);
  if (!is_within(FAULTS, kBadIndex, index, call.source.width)) return;
  move_element(BYTES(source), row_start(call.source, GLOBAL_ITEM) + index * call.source.step, WRITTEN_BYTES(out),
               GLOBAL_ITEM, call.source.dtype);
}

/// The writes along one line, ranked by their index and then by their turn.
struct Writes {
  Bytes turns;
  Bytes indices;
  i64 start;
  i64 step;
  i64 count;
  i64 live_turns;
  i32 dtype;
};

FUNCTION i64 index_at(const Writes writes, i64 rank) {
  return load_integer(writes.indices, writes.start + AT(i32, writes.turns, rank) * writes.step, writes.dtype);
}

/// Whether there is a live write of that rank, and it goes to `index`.
FUNCTION bool goes_to(const Writes writes, i64 rank, i64 index) {
  return rank >= 0 && rank < writes.count && AT(i32, writes.turns, rank) < writes.live_turns &&
         index_at(writes, rank) == index;
}

/// Each item takes one rank. Of the writes to one place, the first adds them all in their order, or the last replaces.
KERNEL void scatter_elements(INPUT(indices), INPUT(values), INPUT(turns), OUTPUT(destination), CALL(ScatterCall)) {
  if (GLOBAL_ITEM >= call.values.rows) return;
  const i64 count = call.values.width;
  const i64 outer = quotient(GLOBAL_ITEM, call.inner);
  const i64 rank = outer - quotient(outer, count) * count;
  // Dead rows end the picked side. They cut its lines short if those run along axis 0, and else take whole lines.
  const i64 live_turns = quotient(LIVE_ROWS(call.values), call.inner) - (outer - rank);
  const Writes writes = {BYTES(turns) + 4 * row_start(call.turns, GLOBAL_ITEM),
                         BYTES(indices),
                         row_start(call.indices, GLOBAL_ITEM),
                         call.indices.step,
                         count,
                         live_turns,
                         call.indices.dtype};
  if (AT(i32, writes.turns, rank) >= live_turns) return;
  const i64 index = index_at(writes, rank);
  if (!is_within(FAULTS, kBadIndex, index, call.destination.width)) return;
  if (goes_to(writes, call.adds != 0 ? rank - 1 : rank + 1, index)) return;

  const i64 from = row_start(call.values, GLOBAL_ITEM);
  const i64 to = row_start(call.destination, GLOBAL_ITEM) + index * call.destination.step;
  const int dtype = call.destination.dtype;
  if (call.adds == 0) {
    move_element(BYTES(values), from + AT(i32, writes.turns, rank) * call.values.step, WRITTEN_BYTES(destination),
                 to, dtype);
    return;
  }
  float sum = load_float(BYTES(destination), to, dtype);
  for (i64 next = rank; goes_to(writes, next, index); ++next) {
    sum += load_float(BYTES(values), from + AT(i32, writes.turns, next) * call.values.step, call.values.dtype);
  }
  store_float(WRITTEN_BYTES(destination), to, dtype, sum);
}

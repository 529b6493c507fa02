// state_scan, where a group first finds the tokens of its sequence. There are groups for as many as there can be.

#include "backends/gpu/calls/slot_recurrence.h"
#include "backends/gpu/kernels/scan_head.cl"

/// The tokens of one sequence.
struct Run {
  i64 first;
  i64 count;
  int slot;
};

/// It has no tokens if there are too few sequences, or if its slot is a fault.
FUNCTION Run find_run(const SlotsCall places, Bytes slots, i64 live_tokens, i64 number, Faults faults) {
  Run run = {0, 0, 0};
  i64 current = -1;
  int previous = 0;
  for (i64 token = 0; token < live_tokens; ++token) {
    const int slot = AT(i32, slots, token * places.slot_stride);
    if (token == 0 || slot != previous) ++current;
    previous = slot;
    if (!is_within(faults, kBadIndex, slot, places.slots) || current != number) continue;
    if (run.count++ == 0) run.first = token;
    run.slot = slot;
  }
  return run;
}

KERNEL void slot_scan(INPUT(q), INPUT(k), INPUT(v), OUTPUT(state), INPUT(decay_or_step), INPUT(a_or_rate), INPUT(b),
                      INPUT(positions), INPUT(slots), OUTPUT(result), CALL(SlotScanCall)) {
  DECLARE_EXCHANGE;
  const i64 heads = call.scan.batch * call.scan.heads;
  const i64 number = quotient(GROUP, heads * call.scan.strips);
  const Run run = find_run(call.places, BYTES(slots), LIVE_COUNT(call.places.tokens), number, FAULTS);
  Head head;
  find_head(&head, call.scan, GROUP - number * heads * call.scan.strips, BYTES(q), BYTES(k), BYTES(v),
            BYTES(decay_or_step), BYTES(a_or_rate), BYTES(b));
  WrittenBytes kept = WRITTEN_BYTES(state) + 4 * heads * run.slot * call.scan.keys * call.scan.values;

  float matrix[KEYS_EACH];
  FOR_EACH_HELD(i, &head) matrix[i] = 0;
  if (run.count > 0 && ELEMENT(i32, positions, run.first * call.places.position_stride) != 0) {
    load_matrix(&head, rows_in(&head, kept, call.scan.state), matrix);
  }
  for (i64 t = run.first; t < run.first + run.count; ++t) {
    advance(&head, exchange, matrix, t);
    const float read = read_with(&head, exchange, matrix, head.q, t);
    if (head.has_column && head.lane == 0) {
      ELEMENT(float, result, (t * heads + head.index) * call.scan.values + head.column) = read;
    }
  }
  if (run.count > 0) store_matrix(&head, call.scan, matrix, kept);
}

#include "backends/gpu/kernels/scan_head.cl"

KERNEL void state_scan(SCAN_INPUTS, OUTPUT(result), OUTPUT(last_state), CALL(StateScanCall)) {
  DECLARE_EXCHANGE;
  Head head;
  FIND_HEAD(&head);
  float state[KEYS_EACH];
  load_matrix(&head, ROWS_OF(&head, state), state);
  for (i64 t = 0; t < call.time; ++t) {
    if (FORM != kReadsFirst) advance(&head, exchange, state, t);
    store_by_column(&head, call, t, read_with(&head, exchange, state, head.q, t), WRITTEN_BYTES(result));
    if (FORM == kReadsFirst) advance(&head, exchange, state, t);
  }
  store_matrix(&head, call, state, WRITTEN_BYTES(last_state));
}

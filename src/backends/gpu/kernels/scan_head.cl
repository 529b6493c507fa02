// The columns of a head's state never mix. So a group takes a strip of them, a few neighbouring lanes share each, and a
// lane keeps up to KEYS_EACH of its elements in registers through all the steps. FORM is a ScanForm.

#include "backends/gpu/calls/state_scan.h"
#include "backends/gpu/kernels/subgroups.cl"

/// In the order of ops::ScanForm.
enum ScanForm { kPlain, kReadsFirst, kLowRank, kSelective };

#define SCAN_INPUTS INPUT(q), INPUT(k), INPUT(v), INPUT(state), INPUT(decay_or_step), INPUT(a_or_rate), INPUT(b)

/// One head's share of an input.
struct Rows {
  Bytes first;
  i64 row;
  i64 element;
};

/// What an item works on.
struct Head {
  /// Among the heads of all sequences, and within its own.
  i64 index;
  i64 sequence;
  i64 number;
  i64 strip;
  i64 column;
  bool has_column;
  int lane;
  int lanes;
  /// How many elements of the state it has.
  int held;
  Rows q;
  Rows k;
  Rows v;
  Rows decay_or_step;
  Rows a_or_rate;
  Rows b;
  float rates[KEYS_EACH];
};

#define FOR_EACH_HELD(i, head)        \
  UNROLL_FOR_REGISTERS                \
  for (int i = 0; i < KEYS_EACH; ++i) \
    if (i < (head)->held)

FUNCTION int key_of(const Head* head, int i) { return head->lane + i * head->lanes; }

FUNCTION Rows rows_in(const Head* head, Bytes data, const ScanStrides strides) {
  const i64 start = head->sequence * strides.sequence + quotient(head->number, strides.heads_each) * strides.group;
  const Rows rows = {data + 4 * start, strides.row, strides.element};
  return rows;
}

#define ROWS_OF(head, name) rows_in(head, BYTES(name), call.name)

FUNCTION float by_key(const Head* head, const Rows rows, i64 t, int i) {
  return AT(float, rows.first, t * rows.row + key_of(head, i) * rows.element);
}

FUNCTION float by_column(const Head* head, const Rows rows, i64 row) {
  return head->has_column ? AT(float, rows.first, row * rows.row + head->column * rows.element) : 0;
}

FUNCTION void load_matrix(const Head* head, const Rows rows, INOUT float matrix[KEYS_EACH]) {
  FOR_EACH_HELD(i, head) matrix[i] = by_column(head, rows, key_of(head, i));
}

/// To a dense [batch, heads, keys, values].
FUNCTION void store_matrix(const Head* head, const StateScanCall call, const float matrix[KEYS_EACH],
                           WrittenBytes result) {
  FOR_EACH_HELD(i, head) {
    AT(float, result, (head->index * call.keys + key_of(head, i)) * call.values + head->column) = matrix[i];
  }
}

/// Counts the rows of a dense [batch, time, heads, any].
FUNCTION i64 row_of_step(const Head* head, const StateScanCall call, i64 t) {
  return (head->sequence * call.time + t) * call.heads + head->number;
}

/// To a dense [batch, time, heads, values].
FUNCTION void store_by_column(const Head* head, const StateScanCall call, i64 t, float value, WrittenBytes result) {
  if (head->has_column && head->lane == 0) {
    AT(float, result, row_of_step(head, call, t) * call.values + head->column) = value;
  }
}

FUNCTION void find_head(Head* head, const StateScanCall call, i64 group, Bytes q, Bytes k, Bytes v, Bytes decay_or_step,
                        Bytes a_or_rate, Bytes b) {
  head->index = quotient(group, call.strips);
  head->sequence = quotient(head->index, call.heads);
  head->number = head->index - head->sequence * call.heads;
  head->strip = group - head->index * call.strips;
  head->column = head->strip * (GROUP_SIZE / call.lanes) + ITEM / call.lanes;
  head->has_column = head->column < call.values;
  head->lane = ITEM % call.lanes;
  head->lanes = call.lanes;
  head->held = head->has_column ? (call.keys - head->lane + call.lanes - 1) / call.lanes : 0;
  head->q = rows_in(head, q, call.q);
  head->k = rows_in(head, k, call.k);
  head->v = rows_in(head, v, call.v);
  head->decay_or_step = rows_in(head, decay_or_step, call.decay_or_step);
  head->a_or_rate = rows_in(head, a_or_rate, call.a_or_rate);
  head->b = rows_in(head, b, call.b);
  if (FORM == kSelective) load_matrix(head, head->a_or_rate, head->rates);
}

#define FIND_HEAD(head) \
  find_head(head, call, GROUP, BYTES(q), BYTES(k), BYTES(v), BYTES(decay_or_step), BYTES(a_or_rate), BYTES(b))

/// This column's element of matrix^T x, for the x of step `t`. The whole group must call it.
FUNCTION float read_with(const Head* head, Exchange exchange, const float matrix[KEYS_EACH], const Rows x, i64 t) {
  float sum = 0;
  FOR_EACH_HELD(i, head) sum = fma(matrix[i], by_key(head, x, t, i), sum);
  return fold_lanes(exchange, kFoldSum, sum, head->lanes);
}

/// Adds the outer product of the x of step `t` with a row, of which `factor` is this column's element.
FUNCTION void add_outer(const Head* head, INOUT float matrix[KEYS_EACH], const Rows x, i64 t, float factor) {
  FOR_EACH_HELD(i, head) matrix[i] = fma(by_key(head, x, t, i), factor, matrix[i]);
}

FUNCTION void apply_decay(const Head* head, INOUT float matrix[KEYS_EACH], i64 t) {
  if (FORM == kSelective) {
    const float elapsed = by_column(head, head->decay_or_step, t);
    FOR_EACH_HELD(i, head) matrix[i] *= exp(head->rates[i] * elapsed);
  } else {
    FOR_EACH_HELD(i, head) matrix[i] *= by_key(head, head->decay_or_step, t, i);
  }
}

/// The whole group must call it.
FUNCTION void advance(const Head* head, Exchange exchange, INOUT float state[KEYS_EACH], i64 t) {
  const float recalled = FORM == kLowRank ? read_with(head, exchange, state, head->a_or_rate, t) : 0;
  apply_decay(head, state, t);
  add_outer(head, state, head->k, t, by_column(head, head->v, t));
  if (FORM == kLowRank) add_outer(head, state, head->b, t, recalled);
}

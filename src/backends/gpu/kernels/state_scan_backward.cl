// One pass forward saves the state at each checkpoint. Then, from the last interval to the first, its states are made
// again and its steps are undone. An item reads back only what it saved itself.

#include "backends/gpu/kernels/scan_head.cl"

/// `saved` is [batch, heads, checkpoints + interval, values, keys].
FUNCTION i64 saved_column(const Head* head, const StateScanCall call, i64 slot) {
  return ((head->index * (call.checkpoints + call.interval) + slot) * call.values + head->column) * call.keys;
}

FUNCTION void save(const Head* head, const StateScanCall call, const float* state, GLOBAL float* saved, i64 slot) {
  FOR_EACH_HELD(i, head) saved[saved_column(head, call, slot) + key_of(head, i)] = state[i];
}

FUNCTION void restore(const Head* head, const StateScanCall call, float* state, GLOBAL const float* saved, i64 slot) {
  FOR_EACH_HELD(i, head) state[i] = saved[saved_column(head, call, slot) + key_of(head, i)];
}

/// Sums `factor` times `matrix` over the strip's columns, into step `t` of [strips, batch, time, heads, keys]. The
/// whole group must call it.
FUNCTION void store_by_key(const Head* head, const StateScanCall call, LOCAL float* terms, i64 t, const float* matrix,
                           float factor, GLOBAL float* all) {
  // The lanes to spare put neighbouring columns in different banks.
  const int pitch = call.lanes * (KEYS_EACH + 1);
  FOR_EACH_HELD(i, head) terms[ITEM / call.lanes * pitch + key_of(head, i)] = matrix[i] * factor;
  BARRIER();
  const int widest = GROUP_SIZE / call.lanes;
  const int columns = int(min64(widest, call.values - head->strip * widest));
  const i64 row = head->strip * call.batch * call.time * call.heads + row_of_step(head, call, t);
  for (int key = ITEM; key < call.keys; key += GROUP_SIZE) {
    float sum = 0;
    for (int column = 0; column < columns; ++column) sum += terms[column * pitch + key];
    all[row * call.keys + key] = sum;
  }
  BARRIER();
}

KERNEL void state_scan_backward(SCAN_INPUTS, INPUT(d_output), INPUT(d_last_state), OUTPUT(d_q), OUTPUT(d_k),
                                OUTPUT(d_v), OUTPUT(d_first_state), OUTPUT(d_decay_or_step), OUTPUT(d_a_or_rate),
                                OUTPUT(d_b), OUTPUT(saved), CALL(StateScanCall)) {
  DECLARE_EXCHANGE;
  SHARED float terms[GROUP_SIZE * (KEYS_EACH + 1)];
  Head found;
  FIND_HEAD(&found);
  const Head* head = &found;
  GLOBAL float* saved = WRITTEN_AS(float, saved);

  float state[KEYS_EACH];
  load_matrix(head, ROWS_OF(head, state), state);
  for (i64 t = 0; t < call.time; ++t) {
    const i64 checkpoint = quotient(t, call.interval);
    if (t == checkpoint * call.interval) save(head, call, state, saved, checkpoint);
    advance(head, exchange, state, t);
  }

  float d_state[KEYS_EACH];
  float d_rates[KEYS_EACH] = {0};
  load_matrix(head, ROWS_OF(head, d_last_state), d_state);
  const Rows d_outputs = ROWS_OF(head, d_output);
  for (i64 checkpoint = call.checkpoints - 1; checkpoint >= 0; --checkpoint) {
    const i64 begin = checkpoint * call.interval;
    const i64 end = min64(begin + call.interval, call.time);
    restore(head, call, state, saved, checkpoint);
    for (i64 t = begin; t < end; ++t) {
      save(head, call, state, saved, call.checkpoints + t - begin);
      advance(head, exchange, state, t);
    }

    for (i64 t = end - 1; t >= begin; --t) {
      const float arrived = by_column(head, d_outputs, t);
      if (FORM != kReadsFirst) {
        store_by_key(head, call, terms, t, state, arrived, WRITTEN_AS(float, d_q));
        add_outer(head, d_state, head->q, t, arrived);
      }
      // From here on, `state` is the one before the step, and `d_state` the gradient of the one after it.
      restore(head, call, state, saved, call.checkpoints + t - begin);
      store_by_key(head, call, terms, t, d_state, by_column(head, head->v, t), WRITTEN_AS(float, d_k));
      store_by_column(head, call, t, read_with(head, exchange, d_state, head->k, t), WRITTEN_BYTES(d_v));

      float d_recalled = 0;
      if (FORM == kLowRank) {
        const float recalled = read_with(head, exchange, state, head->a_or_rate, t);
        d_recalled = read_with(head, exchange, d_state, head->b, t);
        store_by_key(head, call, terms, t, state, d_recalled, WRITTEN_AS(float, d_a_or_rate));
        store_by_key(head, call, terms, t, d_state, recalled, WRITTEN_AS(float, d_b));
      }
      if (FORM != kSelective) {
        float d_decays[KEYS_EACH];
        FOR_EACH_HELD(i, head) d_decays[i] = d_state[i] * state[i];
        store_by_key(head, call, terms, t, d_decays, 1, WRITTEN_AS(float, d_decay_or_step));
      }

      apply_decay(head, d_state, t);
      if (FORM == kSelective) {
        const float elapsed = by_column(head, head->decay_or_step, t);
        float d_step = 0;
        FOR_EACH_HELD(i, head) {
          const float d_exponent = d_state[i] * state[i];
          d_step = fma(d_exponent, head->rates[i], d_step);
          d_rates[i] = fma(d_exponent, elapsed, d_rates[i]);
        }
        store_by_column(head, call, t, fold_lanes(exchange, kFoldSum, d_step, call.lanes),
                        WRITTEN_BYTES(d_decay_or_step));
      }
      if (FORM == kLowRank) add_outer(head, d_state, head->a_or_rate, t, d_recalled);
      if (FORM == kReadsFirst) {
        store_by_key(head, call, terms, t, state, arrived, WRITTEN_AS(float, d_q));
        add_outer(head, d_state, head->q, t, arrived);
      }
    }
  }
  store_matrix(head, call, d_state, WRITTEN_BYTES(d_first_state));
  if (FORM == kSelective) store_matrix(head, call, d_rates, WRITTEN_BYTES(d_a_or_rate));
}

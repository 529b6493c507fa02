// Softmax, and the cross-entropy that is made of it.

#include "backends/gpu/calls/softmax.h"
#include "backends/gpu/kernels/teams.cl"

/// A row's probabilities are exp(x - peak) / total. Where all of it is masked, they are 0 by a peak of 0 and a total
/// of 1.
struct Exponentials {
  float peak;
  float total;
};

FUNCTION Exponentials exponentials_of(Exchange exchange, const Share x) {
  float peak = -INFINITY;
  FOR_EACH_BATCH(first, x) {
    const Batch batch = load_batch(x, first, -INFINITY);
    FOR_EACH_IN_BATCH(k) peak = fmax(peak, batch.at[k]);
  }
  peak = fold_items(exchange, kFoldMax, peak, x.team);
  if (peak == -INFINITY) peak = 0;

  float total = 0;
  FOR_EACH_BATCH(first, x) {
    Batch batch = load_batch(x, first, -INFINITY);
    FOR_EACH_IN_BATCH(k) batch.at[k] = exp(batch.at[k] - peak);
    total += batch_sum(batch);
  }
  total = fold_items(exchange, kFoldSum, total, x.team);
  const Exponentials exponentials = {peak, total == 0 ? 1 : total};
  return exponentials;
}

KERNEL void softmax_rows(INPUT(x), OUTPUT(out), CALL(SoftmaxCall)) {
  DECLARE_EXCHANGE;
  const i64 row = TEAM_NUMBER(call.x.team);
  const Share x = share_of(BYTES(x), call.x.view, row, int(call.x.team), LIVE_ROWS(call.x.view));
  const Exponentials exponentials = exponentials_of(exchange, x);
  const float log_total = log(exponentials.total);
  const float inverse = 1 / exponentials.total;
  FOR_EACH_BATCH(first, x) {
    Batch y = load_batch(x, first, 0);
    FOR_EACH_IN_BATCH(k) {
      const float shifted = y.at[k] - exponentials.peak;
      y.at[k] = call.logarithm != 0 ? shifted - log_total : exp(shifted) * inverse;
    }
    store_batch(WRITTEN_BYTES(out), row * call.x.view.width, x, first, y);
  }
}

KERNEL void softmax_rows_backward(INPUT(result), INPUT(gradient), OUTPUT(out), CALL(SoftmaxCall)) {
  DECLARE_EXCHANGE;
  const i64 row = TEAM_NUMBER(call.x.team);
  const Share result = share_of(BYTES(result), call.x.view, row, int(call.x.team), call.x.view.rows);
  const Share gradient = share_of(BYTES(gradient), call.gradient, row, int(call.x.team), call.x.view.rows);
  float total = 0;
  FOR_EACH_BATCH(first, result) {
    Batch g = load_batch(gradient, first, 0);
    if (call.logarithm == 0) {
      const Batch y = load_batch(result, first, 0);
      FOR_EACH_IN_BATCH(k) g.at[k] *= y.at[k];
    }
    total += batch_sum(g);
  }
  total = fold_items(exchange, kFoldSum, total, result.team);

  FOR_EACH_BATCH(first, result) {
    const Batch y = load_batch(result, first, 0);
    Batch g = load_batch(gradient, first, 0);
    FOR_EACH_IN_BATCH(k) g.at[k] = call.logarithm != 0 ? g.at[k] - exp(y.at[k]) * total : y.at[k] * (g.at[k] - total);
    store_batch(WRITTEN_BYTES(out), row * call.x.view.width, result, first, g);
  }
}

/// A token's class, or -1 if it is ignored or out of range.
FUNCTION i64 class_of(Faults faults, Bytes targets, const CrossEntropyCall call, i64 row) {
  const i64 target = load_integer(targets, row_start(call.targets, row), call.targets.dtype);
  return target != call.ignored_index && is_within(faults, kBadIndex, target, call.logits.view.width) ? target : -1;
}

KERNEL void cross_entropy_rows(INPUT(logits), INPUT(targets), OUTPUT(losses), OUTPUT(counted), CALL(CrossEntropyCall)) {
  DECLARE_EXCHANGE;
  const i64 row = TEAM_NUMBER(call.logits.team);
  const i64 live_rows = LIVE_ROWS(call.logits.view);
  const Share logits = share_of(BYTES(logits), call.logits.view, row, int(call.logits.team), live_rows);
  const Exponentials exponentials = exponentials_of(exchange, logits);
  if (row < live_rows && logits.column == 0) {
    const i64 target = class_of(FAULTS, BYTES(targets), call, row);
    float loss = 0;
    if (target >= 0) {
      const float logit = load_float(logits.data, logits.start + target * call.logits.view.step, logits.dtype);
      loss = exponentials.peak - logit + log(exponentials.total);
    }
    ELEMENT(float, losses, row) = loss;
    ELEMENT(i8, counted, row) = i8(target >= 0);
  }
}

KERNEL void cross_entropy_rows_backward(INPUT(logits), INPUT(targets), INPUT(gradient), OUTPUT(out),
                                        CALL(CrossEntropyCall)) {
  DECLARE_EXCHANGE;
  const i64 row = TEAM_NUMBER(call.logits.team);
  const Share logits = share_of(BYTES(logits), call.logits.view, row, int(call.logits.team), call.logits.view.rows);
  const Exponentials exponentials = exponentials_of(exchange, logits);
  if (logits.count > 0) {
    const i64 target = class_of(FAULTS, BYTES(targets), call, row);
    const float arrived = load_float(BYTES(gradient), row_start(call.gradient, row), call.gradient.dtype);
    const float inverse = 1 / exponentials.total;
    FOR_EACH_BATCH(first, logits) {
      Batch batch = load_batch(logits, first, 0);
      FOR_EACH_IN_BATCH(k) {
        const float probability = exp(batch.at[k] - exponentials.peak) * inverse;
        batch.at[k] = target < 0 ? 0 : arrived * (probability - (column_of(logits, first + k) == target ? 1 : 0));
      }
      store_batch(WRITTEN_BYTES(out), row * call.logits.view.width, logits, first, batch);
    }
  }
}

#include "backends/gpu/kernels/spread.cl"

FUNCTION Batch load_normalized(const Share x, i64 first, const Spread spread) {
  Batch batch = load_batch(x, first, spread.mean);
  FOR_EACH_IN_BATCH(k) batch.at[k] = (batch.at[k] - spread.mean) * spread.inverse;
  return batch;
}

/// The same columns of one dense row of f32.
FUNCTION Batch load_beside(const Share x, i64 first, Bytes row) {
  const Share share = {row, x.column, x.team, x.count, x.column, x.team, DTYPE_F32};
  return load_batch(share, first, 0);
}

KERNEL void norm_rows(INPUT(x), INPUT(gain), INPUT(shift), OUTPUT(out), CALL(NormCall)) {
  DECLARE_EXCHANGE;
  const i64 row = TEAM_NUMBER(call.x.team);
  const Share x = share_of(BYTES(x), call.x.view, row, int(call.x.team), LIVE_ROWS(call.x.view));
  const Spread spread = spread_of(exchange, call, x);
  FOR_EACH_BATCH(first, x) {
    Batch y = load_normalized(x, first, spread);
    if (IS_GIVEN(gain)) {
      const Batch gain = load_beside(x, first, BYTES(gain));
      FOR_EACH_IN_BATCH(k) y.at[k] *= gain.at[k];
    }
    if (IS_GIVEN(shift)) {
      const Batch shift = load_beside(x, first, BYTES(shift));
      FOR_EACH_IN_BATCH(k) y.at[k] += shift.at[k];
    }
    store_batch(WRITTEN_BYTES(out), row * call.x.view.width, x, first, y);
  }
}

KERNEL void norm_rows_backward(INPUT(x), INPUT(gradient), OUTPUT(out), CALL(NormCall)) {
  DECLARE_EXCHANGE;
  const i64 row = TEAM_NUMBER(call.x.team);
  const Share x = share_of(BYTES(x), call.x.view, row, int(call.x.team), call.x.view.rows);
  const Share gradient = share_of(BYTES(gradient), call.gradient, row, int(call.x.team), call.x.view.rows);
  const Spread spread = spread_of(exchange, call, x);
  const float through_mean = centre_of(exchange, call, gradient);

  float products = 0;
  FOR_EACH_BATCH(first, x) {
    const Batch y = load_normalized(x, first, spread);
    Batch g = load_batch(gradient, first, 0);
    FOR_EACH_IN_BATCH(k) g.at[k] *= y.at[k];
    products += batch_sum(g);
  }
  const float through_root = fold_items(exchange, kFoldSum, products, x.team) * spread.weight;

  FOR_EACH_BATCH(first, x) {
    const Batch y = load_normalized(x, first, spread);
    Batch g = load_batch(gradient, first, 0);
    FOR_EACH_IN_BATCH(k) g.at[k] = (g.at[k] - through_mean - y.at[k] * through_root) * spread.inverse;
    store_batch(WRITTEN_BYTES(out), row * call.x.view.width, x, first, g);
  }
}

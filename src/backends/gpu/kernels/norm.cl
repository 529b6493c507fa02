#include "backends/gpu/calls/norm.h"
#include "backends/gpu/kernels/teams.cl"

/// In the order of ops::NormKind.
enum NormKind { kRmsNorm, kLayerNorm, kL2Norm };

/// A row's norm is (x - mean) * inverse.
struct Spread {
  float mean;
  float inverse;
  /// Of each square, in what the root is taken of.
  float weight;
};

/// The mean of a row for a layer norm, and otherwise 0.
FUNCTION float centre_of(LOCAL float* exchange, const NormCall call, Share share) {
  if (call.kind != kLayerNorm) share.count = 0;
  return team_sum(exchange, share) / (float)call.x.view.width;
}

FUNCTION Spread spread_of(LOCAL float* exchange, const NormCall call, const Share x) {
  const float mean = centre_of(exchange, call, x);
  float squares = 0;
  FOR_EACH_BATCH(first, x) {
    Batch batch = load_batch(x, first, mean);
    FOR_EACH_IN_BATCH(k) batch.at[k] = (batch.at[k] - mean) * (batch.at[k] - mean);
    squares += batch_sum(batch);
  }
  squares = fold_items(exchange, kFoldSum, squares, x.team);

  const float terms = call.kind == kL2Norm ? 1 : (float)call.x.view.width;
  const float root = sqrt(call.kind == kL2Norm ? squares : squares / terms + call.epsilon);
  const bool is_floored = call.kind == kL2Norm && root < call.epsilon;
  const Spread spread = {mean, 1 / (is_floored ? call.epsilon : root), is_floored ? 0 : 1 / terms};
  return spread;
}

FUNCTION Batch load_normalized(const Share x, i64 first, const Spread spread) {
  Batch batch = load_batch(x, first, spread.mean);
  FOR_EACH_IN_BATCH(k) batch.at[k] = (batch.at[k] - spread.mean) * spread.inverse;
  return batch;
}

/// The same columns of one dense row of f32.
FUNCTION Batch load_beside(const Share x, i64 first, GLOBAL const u8* row) {
  const Share share = {row, x.column, x.team, x.count, x.column, x.team, DTYPE_F32};
  return load_batch(share, first, 0);
}

KERNEL void norm_rows(INPUT(x), INPUT(gain), INPUT(shift), OUTPUT(out), CALL(NormCall)) {
  DECLARE_EXCHANGE;
  const i64 row = TEAM_NUMBER(call.x.team);
  const Share x = share_of(BYTES(x), call.x.view, row, call.x.team, LIVE_ROWS(call.x.view));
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
  const Share x = share_of(BYTES(x), call.x.view, row, call.x.team, call.x.view.rows);
  const Share gradient = share_of(BYTES(gradient), call.gradient, row, call.x.team, call.x.view.rows);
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

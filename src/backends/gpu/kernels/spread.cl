// What a norm needs to know of a row.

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
FUNCTION float centre_of(Exchange exchange, const NormCall call, Share share) {
  if (call.kind != kLayerNorm) share.count = 0;
  return team_sum(exchange, share) / float(call.x.view.width);
}

FUNCTION Spread spread_of(Exchange exchange, const NormCall call, const Share x) {
  const float mean = centre_of(exchange, call, x);
  float squares = 0;
  FOR_EACH_BATCH(first, x) {
    Batch batch = load_batch(x, first, mean);
    FOR_EACH_IN_BATCH(k) batch.at[k] = (batch.at[k] - mean) * (batch.at[k] - mean);
    squares += batch_sum(batch);
  }
  squares = fold_items(exchange, kFoldSum, squares, x.team);

  const float terms = call.kind == kL2Norm ? 1 : float(call.x.view.width);
  const float root = sqrt(call.kind == kL2Norm ? squares : squares / terms + call.epsilon);
  const bool is_floored = call.kind == kL2Norm && root < call.epsilon;
  const Spread spread = {mean, 1 / (is_floored ? call.epsilon : root), is_floored ? 0 : 1 / terms};
  return spread;
}

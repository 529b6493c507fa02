#include "backends/gpu/kernels/elementwise.cl"

/// 1 - beta^steps, which does not cancel for a beta near 1.
FUNCTION float bias_correction(const MomentDecay decay, float steps) { return -expm1(steps * decay.logarithm); }

KERNEL void adamw_elements(OUTPUT(parameter), OUTPUT(mean), OUTPUT(mean_square), INPUT(gradient), INPUT(rate),
                           INPUT(steps), CALL(AdamWCall)) {
  if (GLOBAL_ITEM >= call.parameter.rows) return;
  const float x = OWN_FLOAT(parameter);
  const float g = OWN_FLOAT(gradient);
  const float m = fma(call.of_mean.kept, OWN_FLOAT(mean), call.of_mean.added * g);
  const float v = fma(call.of_square.kept, OWN_FLOAT(mean_square), call.of_square.added * g * g);
  const float steps = ELEMENT(float, steps, 0);
  const float deviation = sqrt(v / bias_correction(call.of_square, steps));
  const float change = fma(call.weight_decay, x, m / bias_correction(call.of_mean, steps) / (deviation + call.epsilon));
  store_float(WRITTEN_BYTES(parameter), row_start(call.parameter, GLOBAL_ITEM), call.parameter.dtype,
              fma(-ELEMENT(float, rate, 0), change, x));
  ELEMENT(float, mean, row_start(call.mean, GLOBAL_ITEM)) = m;
  ELEMENT(float, mean_square, row_start(call.mean_square, GLOBAL_ITEM)) = v;
}

// Activations as ops of their own, their gradients, and the soft cap.

#include "backends/gpu/kernels/activations.cl"
#include "backends/gpu/kernels/elementwise.cl"

KERNEL void activate_elements(INPUT(x), INPUT(up), OUTPUT(out), CALL(ActivateCall)) {
  if (GLOBAL_ITEM >= LIVE_ROWS(call.x)) return;
  const float x = OWN_FLOAT(x);
  const float up = IS_GIVEN(up) ? OWN_FLOAT(up) : 1;
  store_float(WRITTEN_BYTES(out), GLOBAL_ITEM, call.x.dtype, activated(call.activation, x) * up);
}

KERNEL void soft_cap_elements(INPUT(x), OUTPUT(out), CALL(SoftCapCall)) {
  if (GLOBAL_ITEM >= LIVE_ROWS(call.x)) return;
  const float x = OWN_FLOAT(x);
  ELEMENT(float, out, GLOBAL_ITEM) = tanh(call.divides != 0 ? x / call.inner : x * call.inner) * call.outer;
}

/// Without the cancellation in 1 - logistic(x).
FUNCTION float logistic_slope(float x) {
  const float small = exp(-fabs(x));
  return small / (1 + small * (2 + small));
}

/// The slope of x logistic(u), given u and x u'.
FUNCTION float gate_slope(float u, float growth) { return fma(growth, logistic_slope(u), logistic(u)); }

/// Where an activation is cut off, nothing passes, not even an infinite gradient.
FUNCTION float through_activation(int activation, float given, float g) {
  // Past this every smooth slope is at its limit, which an overflow would turn into NaN.
  const float x = fabs(given) > 1e4F ? copysign(1e4F, given) : given;
  const float cubic_growth = 2 * ROOT_OF_TWO_OVER_PI * x * (1 + 3 * CUBIC_FACTOR * x * x);
  // clang-format off
  switch (activation) {
    case kRelu: return x <= 0 ? 0 : g;
    case kSilu: return g * gate_slope(x, x);
    case kGelu: return g * fma(x * (ROOT_OF_TWO_OVER_PI / 2), exp(x * x / -2), normal_below(x));
    case kGeluTanh: return g * gate_slope(2 * gelu_argument(x), cubic_growth);
    case kGeluQuick: return g * gate_slope(QUICK_FACTOR * x, QUICK_FACTOR * x);
    case kReluSquared: return x <= 0 ? 0 : g * given * 2;
    case kElu: return x > 0 ? g : g * exp(x);
    case kHardsigmoid: return fabs(x) < 3 ? g / 6 : 0;
    case kHardswish: return x <= -3 ? 0 : (x >= 3 ? g : g * ((x + 1.5F) / 3));
    case kSigmoid: return g * logistic_slope(x);
    case kTanh: return g * (4 * logistic_slope(2 * x));
    default: return g * logistic(x);
  }
  // clang-format on
}

KERNEL void activate_elements_backward(INPUT(x), INPUT(gradient), INPUT(up), OUTPUT(of_x), OUTPUT(of_up),
                                       CALL(ActivateCall)) {
  if (GLOBAL_ITEM >= LIVE_ROWS(call.x)) return;
  const float x = OWN_FLOAT(x);
  const float g = OWN_FLOAT(gradient);
  const float up = IS_GIVEN(up) ? OWN_FLOAT(up) : 1;
  store_float(WRITTEN_BYTES(of_x), GLOBAL_ITEM, call.x.dtype, through_activation(call.activation, x, g * up));
  if (IS_GIVEN(up)) store_float(WRITTEN_BYTES(of_up), GLOBAL_ITEM, call.x.dtype, activated(call.activation, x) * g);
}

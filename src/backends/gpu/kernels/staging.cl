// Puts the activations of a product into whole, aligned steps, padded with zeros, in the tokens' order or the given
// one.

#include "backends/gpu/calls/product.h"
#include "backends/gpu/kernels/elements.cl"
#include "backends/gpu/kernels/subgroups.cl"
#include "backends/gpu/kernels/view.cl"

#define TOKEN_START(place) row_start(call.x, IS_GIVEN(order) ? AS(i64, order)[place] : (place))

/// Zero past the end of the row.
#define ACTIVATION(start, column) \
  ((column) < call.x.width ? load_float(BYTES(x), (start) + (column) * call.x.step, call.x.dtype) : 0)

KERNEL void stage_floats(INPUT(x), INPUT(order), OUTPUT(staged), CALL(StageCall)) {
  const i64 place = quotient(GLOBAL_ITEM, call.steps * kFloatStep);
  if (place >= LIVE_ROWS(call.x)) return;
  WRITTEN_AS(float, staged)
  [GLOBAL_ITEM] = ACTIVATION(TOKEN_START(place), GLOBAL_ITEM - place * call.steps * kFloatStep);
}

#define STEP_LANES (kByteStep / 4)

/// Each item rounds four activations. A step with one that is not finite gets an infinite scale and codes of zero,
/// which makes all its token's results NaN.
KERNEL void stage_bytes(INPUT(x), INPUT(order), OUTPUT(staged), CALL(StageCall)) {
  DECLARE_EXCHANGE;
  const i64 place = quotient(GLOBAL_ITEM, call.steps * STEP_LANES);
  const bool is_live = place < LIVE_ROWS(call.x);
  float values[4] = {0};
  float largest = 0;
  if (is_live) {
    const i64 start = TOKEN_START(place);
    UNROLL_FOR_REGISTERS
    for (int i = 0; i < 4; ++i) {
      values[i] = ACTIVATION(start, 4 * GLOBAL_ITEM + i - place * call.steps * kByteStep);
      largest = values[i] != values[i] ? INFINITY : fmax(largest, fabs(values[i]));
    }
  }
  largest = fold_lanes(exchange, kFoldMax, largest, STEP_LANES);

  const float inverse = largest > 0x1p-120F ? 127 / largest : 0;
  u32 codes = 0;
  float total = 0;
  UNROLL_FOR_REGISTERS
  for (int i = 0; i < 4; ++i) {
    const float code = inverse > 0 ? rint(values[i] * inverse) : 0;
    codes |= ((u32)(i32)code & 255) << 8 * i;
    total += code;
  }
  total = fold_lanes(exchange, kFoldSum, total, STEP_LANES / 2);

  if (is_live) {
    GLOBAL RoundedStep* step = WRITTEN_AS(RoundedStep, staged) + GLOBAL_ITEM / STEP_LANES;
    const int word = ITEM % STEP_LANES;
    const float scale = largest / 127;
    step->codes[word] = codes;
    if (word == 0) step->scale = scale;
    if (word % 4 == 0) step->totals[word / 4] = total * scale;
  }
}

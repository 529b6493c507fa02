// Stages the activations of a product, in the tokens' order or the given one. An item takes four of them.

#include "backends/gpu/kernels/spread.cl"
#include "backends/gpu/kernels/staged.cl"

#define FOR_EACH_OF_FOUR(i) UNROLL_FOR_REGISTERS for (int i = 0; i < 4; ++i)
#define STEP_LANES (kByteStep / 4)

/// Zero past the end of the row.
FUNCTION void load_activations(Bytes x, const View view, i64 row, i64 column, INOUT float values[4]) {
  const i64 start = row_start(view, row);
  if (view.dtype == DTYPE_F32) {
    FOR_EACH_OF_FOUR(i) {
      values[i] = column + i < view.width ? AT(float, x, start + (column + i) * view.step) : 0;
    }
    return;
  }
  FOR_EACH_OF_FOUR(i) {
    values[i] = column + i < view.width ? load_float(x, start + (column + i) * view.step, view.dtype) : 0;
  }
}

/// Every item of the group must call this. A step with a value that is not finite gets an infinite scale and codes of
/// zero, which makes all its token's results NaN.
FUNCTION void store_bytes(Exchange exchange, const float values[4], bool is_wanted, WrittenBytes staged, u32 tokens,
                          u32 token, u32 step) {
  float largest = 0;
  FOR_EACH_OF_FOUR(i) largest = values[i] != values[i] ? INFINITY : fmax(largest, fabs(values[i]));
  largest = fold_lanes(exchange, kFoldMax, largest, STEP_LANES);

  const float inverse = largest > two_to(-120) ? 127 / largest : 0;
  u32 codes = 0;
  float total = 0;
  FOR_EACH_OF_FOUR(i) {
    const float code = inverse > 0 ? rint(values[i] * inverse) : 0;
    codes |= (u32(i32(code)) & 255) << 8 * i;
    total += code;
  }
  total = fold_lanes(exchange, kFoldSum, total, STEP_LANES / 2);
  if (!is_wanted) return;

  const int word = ITEM % STEP_LANES;
  const float scale = largest / 127;
  AT(u32, staged + half_offset(tokens, token, step, kStagedByteStep, word / 4), word % 4) = codes;
  if (word == 0) AT(float, staged + factor_offset(tokens, token, step, 0), 0) = scale;
  if (word % 4 == 0) AT(float, staged + factor_offset(tokens, token, step, 1 + word / 4), 0) = total * scale;
}

#define ROW_OF_TOKEN(token) (IS_GIVEN(order) ? ELEMENT(i64, order, token) : (token))

KERNEL void stage_floats(INPUT(x), INPUT(order), OUTPUT(staged), CALL(StageCall)) {
  const i64 step = quotient(GLOBAL_ITEM / 2, call.x.rows);
  const i64 token = GLOBAL_ITEM / 2 - step * call.x.rows;
  if (step >= call.steps || token >= LIVE_ROWS(call.x)) return;
  float values[4];
  load_activations(BYTES(x), call.x, ROW_OF_TOKEN(token), step * kFloatStep + ITEM % 2 * 4, values);
  AT(float4, WRITTEN_BYTES(staged) + half_offset(u32(call.x.rows), u32(token), u32(step), kStagedFloatStep, ITEM % 2),
     0) =
      make_float4(values[0], values[1], values[2], values[3]);
}

KERNEL void stage_bytes(INPUT(x), INPUT(order), OUTPUT(staged), CALL(StageCall)) {
  DECLARE_EXCHANGE;
  const i64 step = quotient(GLOBAL_ITEM / STEP_LANES, call.x.rows);
  const i64 token = GLOBAL_ITEM / STEP_LANES - step * call.x.rows;
  const bool is_wanted = step < call.steps && token < LIVE_ROWS(call.x);
  float values[4] = {0, 0, 0, 0};
  if (is_wanted)
    load_activations(BYTES(x), call.x, ROW_OF_TOKEN(token), step * kByteStep + ITEM % STEP_LANES * 4, values);
  store_bytes(exchange, values, is_wanted, WRITTEN_BYTES(staged), u32(call.x.rows), u32(token), u32(step));
}

/// Gives the bytes that norm_rows and stage_bytes would: each team of the group works out the same spread.
EARLY_KERNEL void stage_normalized_bytes(INPUT(x), INPUT(gain), INPUT(shift), OUTPUT(staged),
                                         CALL(NormalizedStageCall)) {
  DECLARE_EXCHANGE;
  const i64 width = call.norm.x.view.width;
  if (GLOBAL_ITEM == 0 && IS_GIVEN(gain) && u64(BYTES(gain)) % 16 == 0) {
    prefetch_bytes(BYTES(gain), int(min64(width / 4, 4096)) * 16);
  }
  AWAIT_EARLIER();
  const i64 token = quotient(GROUP, call.groups);
  if (token >= LIVE_ROWS(call.norm.x.view)) return;
  const Spread spread =
      spread_of(exchange, call.norm, share_of(BYTES(x), call.norm.x.view, token, int(call.norm.x.team), token + 1));

  i64 first = (GROUP - token * call.groups) * 4 * GROUP_SIZE;
  do {
    const i64 column = first + 4 * ITEM;
    float values[4];
    load_activations(BYTES(x), call.norm.x.view, token, column, values);
    FOR_EACH_OF_FOUR(i) {
      const i64 at = min64(column + i, width - 1);
      float value = (values[i] - spread.mean) * spread.inverse;
      if (IS_GIVEN(gain)) value *= ELEMENT(float, gain, at);
      if (IS_GIVEN(shift)) value += ELEMENT(float, shift, at);
      values[i] = column + i < width ? value : 0;
    }
    store_bytes(exchange, values, column < call.steps * kByteStep, WRITTEN_BYTES(staged), u32(call.norm.x.view.rows),
                u32(token), u32(column / kByteStep));
    first += call.groups * 4 * GROUP_SIZE;
  } while (first < call.steps * kByteStep);
}

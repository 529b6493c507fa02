// In f32, the angle at a position of 100,000 would be off by a hundredth of a radian. So a position and a frequency are
// multiplied as integers, and whole turns are dropped before anything is rounded.

#include "backends/gpu/kernels/rotation.cl"

IN_MEMORY(RopeRate)

/// The upper half of a 128-bit product.
FUNCTION u64 upper_product(u64 a, u64 b) {
  const u64 a_low = u32(a);
  const u64 b_low = u32(b);
  const u64 middle = (a >> 32) * b_low + (a_low * b_low >> 32);
  return (a >> 32) * (b >> 32) + (middle >> 32) + ((a_low * (b >> 32) + u32(middle)) >> 32);
}

/// The fractional part of a * b * 2^exponent, in units of 2^-64.
FUNCTION u64 fraction_of_product(i64 a, i64 b, int exponent) {
  // The product in two's complement.
  const u64 lower = u64(a) * u64(b);
  const u64 upper = upper_product(u64(a), u64(b)) - (a < 0 ? u64(b) : 0) - (b < 0 ? u64(a) : 0);
  if (exponent >= 0 || exponent <= -192) return 0;
  if (exponent >= -64) return lower << (64 + exponent);
  if (exponent > -128) return lower >> (-64 - exponent) | upper << (128 + exponent);
  return u64(i64(upper) >> (-128 - exponent));
}

/// The cosine and sine of so many 2^-64 of a turn.
FUNCTION float2 point_on_circle(u64 fraction) {
  const u64 quarters = (fraction + (u64(1) << 61)) >> 62;
  const float angle = float(i64(fraction - (quarters << 62))) * (6.283185307F * two_to(-64));
  const float cosine = quarters % 2 == 0 ? cos(angle) : -sin(angle);
  const float sine = quarters % 2 == 0 ? sin(angle) : cos(angle);
  return quarters < 2 ? make_float2(cosine, sine) : make_float2(-cosine, -sine);
}

FUNCTION float2 point_at(Bytes positions, i64 index, int dtype, const RopeRate rate) {
  if (is_integer(dtype)) {
    return point_on_circle(fraction_of_product(load_integer(positions, index, dtype), rate.digits, rate.exponent));
  }
  const float position = load_float(positions, index, dtype);
  const int biased = int(as_uint(position) >> 23 & 0xFFU);
  if (biased == 0xFF) return make_float2(NAN, NAN);
  const i64 digits = (as_uint(position) & 0x7FFFFFU) | (biased > 0 ? 0x800000U : 0U);
  const int exponent = (biased > 0 ? biased : 1) - 150;
  return point_on_circle(fraction_of_product(position < 0 ? -digits : digits, rate.digits, exponent + rate.exponent));
}

KERNEL void rope_table(INPUT(positions), INPUT(rates), OUTPUT(table), CALL(RopeTableCall)) {
  const i64 token = quotient(GLOBAL_ITEM, call.pairs);
  const i64 pair = GLOBAL_ITEM - token * call.pairs;
  if (token * call.positions_per_token >= LIVE_ROWS(call.positions)) return;
  const RopeRate rate = ELEMENT(RopeRate, rates, pair);
  const i64 index = row_start(call.positions, token * call.positions_per_token + rate.axis);
  const float2 point = point_at(BYTES(positions), index, call.positions.dtype, rate);
  ELEMENT(float, table, 2 * token * call.pairs + pair) = call.magnitude * point.x;
  ELEMENT(float, table, (2 * token + 1) * call.pairs + pair) = call.magnitude * point.y;
}

/// An item reads only what it writes, so the result may be x.
KERNEL void rope(INPUT(x), INPUT(table), OUTPUT(result), CALL(RopeCall)) {
  const i64 row = quotient(GLOBAL_ITEM, call.items_per_row);
  const i64 own = GLOBAL_ITEM - row * call.items_per_row;
  if (row >= LIVE_ROWS(call.result)) return;
  const i64 start = row_start(call.result, row);
  const int dtype = call.result.dtype;
  if (own < call.rotation.table.width) {
    const float2 turned = turned_pair(call.rotation, BYTES(x), BYTES(table), row, own);
    const i64 first = start + channel_of_pair(call.rotation, own, 0) * call.result.step;
    const i64 second = start + channel_of_pair(call.rotation, own, 1) * call.result.step;
    store_float(WRITTEN_BYTES(result), first, dtype, turned.x);
    store_float(WRITTEN_BYTES(result), second, dtype, turned.y);
  } else {
    const i64 channel = own + call.rotation.table.width;
    move_element(BYTES(x), row_start(call.rotation.x, row) + channel * call.rotation.x.step, WRITTEN_BYTES(result),
                 start + channel * call.result.step, dtype);
  }
}

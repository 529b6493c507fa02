// Constants, ranges and random draws.

#include "backends/gpu/calls/create.h"
#include "backends/gpu/kernels/elements.cl"

KERNEL void fill_elements(OUTPUT(out), CALL(FillCall)) {
  if (GLOBAL_ITEM < call.count) store_bits(WRITTEN_BYTES(out), GLOBAL_ITEM, call.dtype, call.bits);
}

KERNEL void count_elements(OUTPUT(out), CALL(ArangeCall)) {
  if (GLOBAL_ITEM >= call.count) return;
  const i64 value = call.start + GLOBAL_ITEM * call.step;
  if (is_integer(call.dtype)) {
    store_integer(WRITTEN_BYTES(out), GLOBAL_ITEM, call.dtype, value);
  } else {
    store_float(WRITTEN_BYTES(out), GLOBAL_ITEM, call.dtype, float(value));
  }
}

struct Words {
  u32 low;
  u32 high;
};

FUNCTION Words mixed(Words words, int rotation) {
  words.low += words.high;
  words.high = (words.high << rotation | words.high >> (32 - rotation)) ^ words.low;
  return words;
}

/// Threefry-2x32 with 20 rounds.
FUNCTION Words threefry(u64 key, u64 counter) {
  const u32 keys[3] = {u32(key), u32(key >> 32), u32(key) ^ u32(key >> 32) ^ 0x1BD11BDAU};
  Words words = {u32(counter) + keys[0], u32(counter >> 32) + keys[1]};
  UNROLL
  for (u32 injection = 1; injection <= 5; ++injection) {
    words = injection % 2 == 1 ? mixed(mixed(mixed(mixed(words, 13), 15), 26), 6)
                               : mixed(mixed(mixed(mixed(words, 17), 29), 16), 24);
    words.low += keys[injection % 3];
    words.high += keys[(injection + 1) % 3] + injection;
  }
  return words;
}

/// ops::Random has the formulas.
KERNEL void draw_elements(OUTPUT(out), CALL(RandomCall)) {
  if (GLOBAL_ITEM >= call.count) return;
  const Words words = threefry(call.seed, u64(GLOBAL_ITEM) + (u64(call.is_normal) << 63));
  const float u = float(words.low >> 8) * two_to(-24);
  const float v = float(words.high >> 8) * two_to(-24);
  ELEMENT(float, out, GLOBAL_ITEM) =
      call.is_normal != 0 ? sqrt(-2 * log(1 - u)) * sin((v - 0.5F + two_to(-25)) * 3.14159265F) : u;
}

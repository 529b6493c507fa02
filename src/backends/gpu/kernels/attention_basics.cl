// What every kernel of attention uses.

#include "backends/gpu/calls/attention_tiles.h"
#include "backends/gpu/kernels/head_rows.cl"
#include "backends/gpu/kernels/subgroups.cl"

/// Where the largest score starts. It is finite, so that a row of hidden keys has weights of 0 and not NaN.
#define LOWEST_SCORE (-3.40282347e38F)

#define FOR_OWN(index, count) UNROLL_FOR_REGISTERS for (int index = 0; index < (count); ++index)

/// Takes the last digit, in a base of `count`, off a number.
FUNCTION i64 take_digit(i64* number, i64 count) {
  const i64 whole = *number;
  *number = quotient(whole, count);
  return whole - *number * count;
}

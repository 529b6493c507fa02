// Arithmetic, comparisons and choices.

#include "backends/gpu/kernels/elementwise.cl"

/// In the order of ops::Arithmetic and ops::Comparison.
enum Arithmetic { kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum };
enum Comparison { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

FUNCTION float combined_floats(int arithmetic, float a, float b) {
  // clang-format off
  switch (arithmetic) {
    case kAdd: return a + b;
    case kSubtract: return a - b;
    case kMultiply: return a * b;
    case kDivide: return a / b;
    case kMaximum: return a < b || b != b ? b : a;
    default: return b < a || b != b ? b : a;
  }
  // clang-format on
}

/// Wraps around.
FUNCTION u64 combined_integers(int arithmetic, i64 a, i64 b) {
  // clang-format off
  switch (arithmetic) {
    case kAdd: return u64(a) + u64(b);
    case kSubtract: return u64(a) - u64(b);
    case kMultiply: return u64(a) * u64(b);
    case kMaximum: return u64(max64(a, b));
    default: return u64(min64(a, b));
  }
  // clang-format on
}

KERNEL void combine_elements(INPUT(a), INPUT(b), OUTPUT(out), CALL(BinaryCall)) {
  if (GLOBAL_ITEM >= LIVE_ROWS(call.a)) return;
  if (is_integer(call.a.dtype)) {
    const i64 a = OWN_INTEGER(a);
    const i64 b = IS_GIVEN(b) ? OWN_INTEGER(b) : call.integer;
    const u64 result = combined_integers(call.kind, call.number_first != 0 ? b : a, call.number_first != 0 ? a : b);
    store_bits(WRITTEN_BYTES(out), GLOBAL_ITEM, call.a.dtype, result);
  } else {
    const float a = OWN_FLOAT(a);
    const float b = IS_GIVEN(b) ? OWN_FLOAT(b) : call.number;
    const float result = combined_floats(call.kind, call.number_first != 0 ? b : a, call.number_first != 0 ? a : b);
    store_float(WRITTEN_BYTES(out), GLOBAL_ITEM, call.a.dtype, result);
  }
}

/// Beside a NaN, all three relations are false.
FUNCTION bool holds(int comparison, bool less, bool equal, bool greater) {
  // clang-format off
  switch (comparison) {
    case kEqual: return equal;
    case kNotEqual: return !equal;
    case kLess: return less;
    case kLessEqual: return less || equal;
    case kGreater: return greater;
    default: return greater || equal;
  }
  // clang-format on
}

KERNEL void compare_elements(INPUT(a), INPUT(b), OUTPUT(mask), CALL(BinaryCall)) {
  if (GLOBAL_ITEM >= LIVE_ROWS(call.a)) return;
  if (is_integer(call.a.dtype)) {
    const i64 a = OWN_INTEGER(a);
    const i64 b = IS_GIVEN(b) ? OWN_INTEGER(b) : call.integer;
    ELEMENT(i8, mask, GLOBAL_ITEM) = i8(holds(call.kind, a < b, a == b, b < a));
  } else {
    const float a = OWN_FLOAT(a);
    const float b = IS_GIVEN(b) ? OWN_FLOAT(b) : call.number;
    ELEMENT(i8, mask, GLOBAL_ITEM) = i8(holds(call.kind, a < b, a == b, b < a));
  }
}

KERNEL void choose_elements(INPUT(mask), INPUT(a), INPUT(b), OUTPUT(out), CALL(WhereCall)) {
  if (GLOBAL_ITEM >= LIVE_ROWS(call.a)) return;
  const u64 a = OWN_BITS(a);
  const u64 b = IS_GIVEN(b) ? OWN_BITS(b) : call.number_bits;
  const bool is_set = ELEMENT(u8, mask, row_start(call.mask, GLOBAL_ITEM)) != 0;
  store_bits(WRITTEN_BYTES(out), GLOBAL_ITEM, call.a.dtype, is_set == (call.number_first == 0) ? a : b);
}

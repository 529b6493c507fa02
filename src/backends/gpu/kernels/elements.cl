// Elements of any type that is not a block format. All items take the same branch, which costs a GPU next to nothing,
// and none if the type is a constant.

FUNCTION bool is_integer(int dtype) { return dtype >= DTYPE_I8 && dtype <= DTYPE_I64; }

FUNCTION float bf16_to_float(u16 bits) { return as_float(u32(bits) << 16); }

FUNCTION u16 float_to_bf16(float value) {
  const u32 bits = as_uint(value);
  return u16((value != value ? bits | 0x400000U : bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16);
}

/// For an integer type.
FUNCTION i64 load_integer(Bytes data, i64 index, int dtype) {
  if (dtype == DTYPE_I32) return AT(i32, data, index);
  return dtype == DTYPE_I8 ? AT(i8, data, index) : AT(i64, data, index);
}

/// For a float type.
FUNCTION float load_float(Bytes data, i64 index, int dtype) {
  if (dtype == DTYPE_F32) return AT(float, data, index);
  const u16 bits = AT(u16, data, index);
  return dtype == DTYPE_F16 ? f16_to_float(bits) : bf16_to_float(bits);
}

/// For a float type. Rounds to nearest even.
FUNCTION void store_float(WrittenBytes data, i64 index, int dtype, float value) {
  if (dtype == DTYPE_F32) {
    AT(float, data, index) = value;
  } else {
    AT(u16, data, index) = dtype == DTYPE_F16 ? float_to_f16(value) : float_to_bf16(value);
  }
}

/// For an integer type. Saturates.
FUNCTION void store_integer(WrittenBytes data, i64 index, int dtype, i64 value) {
  if (dtype == DTYPE_I64) {
    AT(i64, data, index) = value;
  } else if (dtype == DTYPE_I32) {
    AT(i32, data, index) = i32(max64(min64(value, 0x7FFFFFFF), -0x7FFFFFFF - 1));
  } else {
    AT(i8, data, index) = i8(max64(min64(value, 127), -128));
  }
}

/// Truncates and saturates, and NaN gives 0.
FUNCTION i64 float_to_integer(float value) {
  if (fabs(value) < two_to(63)) return i64(value);
  return value != value ? 0 : i64((u64(1) << 63) - u64(value > 0));
}

/// An element as it is stored, with zeros above it.
FUNCTION u64 load_bits(Bytes data, i64 index, int dtype) {
  if (dtype == DTYPE_F32 || dtype == DTYPE_I32) return AT(u32, data, index);
  if (dtype == DTYPE_F16 || dtype == DTYPE_BF16) return AT(u16, data, index);
  return dtype == DTYPE_I64 ? AT(u64, data, index) : AT(u8, data, index);
}

/// Stores the low bits, so an integer wraps around.
FUNCTION void store_bits(WrittenBytes data, i64 index, int dtype, u64 bits) {
  if (dtype == DTYPE_F32 || dtype == DTYPE_I32) {
    AT(u32, data, index) = u32(bits);
  } else if (dtype == DTYPE_F16 || dtype == DTYPE_BF16) {
    AT(u16, data, index) = u16(bits);
  } else if (dtype == DTYPE_I64) {
    AT(u64, data, index) = bits;
  } else {
    AT(u8, data, index) = u8(bits);
  }
}

/// Keeps every bit, a NaN's too.
FUNCTION void move_element(Bytes source, i64 from, WrittenBytes destination, i64 to, int dtype) {
  store_bits(destination, to, dtype, load_bits(source, from, dtype));
}

#define HIGHEST_KEY (i64(~u64(0) >> 1))

/// An integer that is ordered as the floats are, with both zeros equal and every NaN the highest.
FUNCTION i64 float_key(float value) {
  const i64 size = as_uint(fabs(value));
  return value != value ? HIGHEST_KEY : (value < 0 ? -size : size);
}

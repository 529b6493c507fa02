// Reads queries, keys and values, which are floats or q8_0, four channels at a time. Fetching and widening are apart so
// that an item can have several loads under way before it waits for the first.

#include "backends/gpu/kernels/elements.cl"

/// A block of q8_0 is an f16 scale and its codes.
enum { kQ8Codes = 32, kQ8Bytes = 34 };

/// Rows of `width` channels, which lie `step` apart. A row is named by the index of its first element; -1 names zeros.
struct HeadRows {
  Bytes data;
  i64 step;
  i64 width;
  int dtype;
};

FUNCTION HeadRows head_rows(Bytes data, i64 step, i64 width, int dtype) {
  const HeadRows rows = {data, step, width, dtype};
  return rows;
}

FUNCTION u32 fetch_one(const HeadRows rows, i64 start, i64 channel) {
  if (channel >= rows.width) return 0;
  const i64 index = start + channel * rows.step;
  return rows.dtype == DTYPE_F32 ? AT(u32, rows.data, index) : u32(AT(u16, rows.data, index));
}

/// The stored bits of four channels from a multiple of four, with zeros past the end of the row.
FUNCTION uint4 fetch_four(const HeadRows rows, i64 start, i64 channel) {
  if (start < 0 || channel >= rows.width) return make_uint4(0U, 0U, 0U, 0U);
  if (rows.dtype == DTYPE_Q8_0) {
    Bytes block = rows.data + u64(start + channel) / kQ8Codes * kQ8Bytes;
    const u32 codes = 1 + u32(channel) % kQ8Codes / 2;
    return make_uint4(u32(AT(u16, block, codes)), u32(AT(u16, block, codes + 1)),
                      u32(AT(u16, block, 0)), 0U);
  }
  const bool is_wide = rows.dtype == DTYPE_F32;
  Bytes first = rows.data + (start + channel) * (is_wide ? 4 : 2);
  if (rows.step == 1 && channel + 4 <= rows.width && (u64(first) & (is_wide ? 15 : 7)) == 0) {
    if (is_wide) return AT(uint4, first, 0);
    const uint2 words = AT(uint2, first, 0);
    return make_uint4(words.x, words.y, 0U, 0U);
  }
  const u32 x = fetch_one(rows, start, channel);
  const u32 y = fetch_one(rows, start, channel + 1);
  const u32 z = fetch_one(rows, start, channel + 2);
  const u32 w = fetch_one(rows, start, channel + 3);
  return is_wide ? make_uint4(x, y, z, w) : make_uint4(x | y << 16, z | w << 16, 0U, 0U);
}

/// The values of what fetch_four() gave.
FUNCTION float4 widen_four(uint4 bits, int dtype) {
  if (dtype == DTYPE_F32) return make_float4(as_float(bits.x), as_float(bits.y), as_float(bits.z), as_float(bits.w));
  if (dtype == DTYPE_Q8_0) {
    const float scale = f16_to_float(u16(bits.z));
    return make_float4(scale * signed_byte(bits.x, 0), scale * signed_byte(bits.x, 1), scale * signed_byte(bits.y, 0),
                       scale * signed_byte(bits.y, 1));
  }
  if (dtype == DTYPE_F16) {
    return make_float4(f16_to_float(u16(bits.x)), f16_to_float(u16(bits.x >> 16)), f16_to_float(u16(bits.y)),
                       f16_to_float(u16(bits.y >> 16)));
  }
  return make_float4(bf16_to_float(u16(bits.x)), bf16_to_float(u16(bits.x >> 16)), bf16_to_float(u16(bits.y)),
                     bf16_to_float(u16(bits.y >> 16)));
}

FUNCTION float4 load_four(const HeadRows rows, i64 start, i64 channel) {
  return widen_four(fetch_four(rows, start, channel), rows.dtype);
}

/// sum + a . b
FUNCTION float add_dot(float sum, float4 a, float4 b) {
  return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

/// Adds weight * x to four sums.
FUNCTION void add_weighted(INOUT float sums[4], float weight, float4 x) {
  sums[0] = fma(weight, x.x, sums[0]);
  sums[1] = fma(weight, x.y, sums[1]);
  sums[2] = fma(weight, x.z, sums[2]);
  sums[3] = fma(weight, x.w, sums[3]);
}

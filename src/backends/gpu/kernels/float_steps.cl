// Steps of a weight of floats, and the arithmetic on them.

typedef FloatStep Activations;
typedef FloatStep Weights;

FUNCTION float widened(u32 bits) { return FORMAT == DTYPE_F16 ? f16_to_float((u16)bits) : bf16_to_float((u16)bits); }

/// Zero past the end of the row.
FUNCTION Weights read_step(Row row, u32 step) {
  Weights weights;
  if (row.is_aligned) {
    u32 words[kFloatStep];
    UNROLL
    for (int i = 0; i < BLOCK_BYTES / 2; ++i) load_vector(row, step * (BLOCK_BYTES / 2) + i, words + 4 * i);
    UNROLL
    for (int i = 0; i < kFloatStep; ++i) {
      weights.values[i] = FORMAT == DTYPE_F32 ? as_float(words[i]) : widened(words[i / 2] >> i % 2 * 16);
    }
    return weights;
  }
  UNROLL_FOR_REGISTERS
  for (int i = 0; i < kFloatStep; ++i) {
    const i64 column = (i64)step * kFloatStep + i;
    weights.values[i] = column < row.width ? load_float(row.first, column * row.stride, FORMAT) : 0;
  }
  return weights;
}

FUNCTION float with_step(float sum, const Weights weights, const Activations x) {
  UNROLL
  for (int i = 0; i < kFloatStep; ++i) sum = fma(weights.values[i], x.values[i], sum);
  return sum;
}

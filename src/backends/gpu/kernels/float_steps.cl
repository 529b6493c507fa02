// Steps of a weight of floats, and the arithmetic on them.

/// The bits of a step's floats.
struct Weights {
  u32 words[kFloatStep];
};

typedef Weights Activations;

FUNCTION Activations read_activations(const Staged staged, int step) {
  Activations x;
  read_halves(staged, step, kStagedFloatStep, x.words);
  return x;
}

FUNCTION float widened(u32 bits) { return FORMAT == DTYPE_F16 ? f16_to_float(u16(bits)) : bf16_to_float(u16(bits)); }

/// Zero past the end of the row.
FUNCTION Weights read_step(Row row, u32 step) {
  Weights weights;
  if (IS_ALIGNED) {
    u32 words[kFloatStep];
    UNROLL
    for (int i = 0; i < BLOCK_BYTES / 2; ++i)
      set_half(words, i, AT(uint4, row.first, step * (BLOCK_BYTES / 2) + i));
    UNROLL
    for (int i = 0; i < kFloatStep; ++i) {
      weights.words[i] = FORMAT == DTYPE_F32 ? words[i] : as_uint(widened(words[i / 2] >> i % 2 * 16));
    }
  } else {
    UNROLL_FOR_REGISTERS
    for (int i = 0; i < kFloatStep; ++i) {
      const i64 column = i64(step) * kFloatStep + i;
      weights.words[i] = column < row.width ? as_uint(load_float(row.first, column * row.stride, FORMAT)) : 0;
    }
  }
  return weights;
}

FUNCTION float with_step(float sum, const Weights weights, const Activations x) {
  UNROLL
  for (int i = 0; i < kFloatStep; ++i) sum = fma(as_float(weights.words[i]), as_float(x.words[i]), sum);
  return sum;
}

// The form that i8 and every block format are unpacked to, and the arithmetic on it. A group's products are summed
// exactly, as integers, and then scaled and added by the same float operations in every kernel.

#if FORMAT == DTYPE_I8
#define GROUPS 1
#define HAS_MINS 0
#endif

#define STEP_WORDS (kByteStep / 4)
#define GROUP_WORDS (STEP_WORDS / GROUPS)

/// A step of a row. Group g of its weights is scales[g] * its signed bytes + mins[g].
struct Weights {
  u32 words[STEP_WORDS];
  float scales[GROUPS];
  float mins[GROUPS];
};

/// A step of a token, which is scale * its signed bytes, with the sum of each group.
struct Activations {
  u32 words[STEP_WORDS];
  float scale;
  float totals[GROUPS];
};

FUNCTION Activations read_activations(const Staged staged, int step) {
  Activations x;
  read_halves(staged, step, kStagedByteStep, x.words);
  x.scale = read_factor(staged, step, 0);
  x.totals[0] = read_factor(staged, step, 1);
  x.totals[GROUPS - 1] = (GROUPS == 1 ? x.totals[0] : 0) + read_factor(staged, step, 2);
  return x;
}

#if FORMAT == DTYPE_I8

FUNCTION Weights read_step(Row row, u32 step) {
  Weights weights = {{0, 0, 0, 0, 0, 0, 0, 0}, {1}, {0}};
  if (IS_ALIGNED) {
    set_half(weights.words, 0, AT(uint4, row.first, 2 * step));
    set_half(weights.words, 1, AT(uint4, row.first, 2 * step + 1));
    return weights;
  }
  UNROLL_FOR_REGISTERS
  for (int i = 0; i < kByteStep; ++i) {
    const i64 column = i64(step) * kByteStep + i;
    if (column < row.width) weights.words[i / 4] |= u32(AT(u8, row.first, column * row.stride)) << i % 4 * 8;
  }
  return weights;
}

#else

FUNCTION Weights read_step(Row row, u32 step) {
  const Block block = block_of(row, step / (BLOCK_SIZE / kByteStep));
  const u32 first = step % (BLOCK_SIZE / kByteStep) * kByteStep;
  Weights weights;
  UNROLL_FOR_REGISTERS
  for (u32 word = 0; word < STEP_WORDS; ++word) weights.words[word] = codes_at(block, first + 4 * word);
  UNROLL_FOR_REGISTERS
  for (u32 group = 0; group < GROUPS; ++group) {
    const Line line = line_at(block, first + 16 * group);
    weights.scales[group] = line.scale;
    weights.mins[group] = line.min;
  }
  return weights;
}

#endif

/// Adds a group, given the product of the codes times the weights' scale.
FUNCTION float with_group(float sum, float scaled_dot, float x_scale, float min, float x_total) {
  sum = fma(scaled_dot, x_scale, sum);
  return HAS_MINS != 0 ? fma(min, x_total, sum) : sum;
}

FUNCTION float with_step(float sum, const Weights weights, const Activations x) {
  UNROLL
  for (int group = 0; group < GROUPS; ++group) {
    i32 dot = 0;
    UNROLL_FOR_REGISTERS
    for (int i = 0; i < GROUP_WORDS; ++i) {
      dot = byte_dot(weights.words[group * GROUP_WORDS + i], x.words[group * GROUP_WORDS + i], dot);
    }
    sum = with_group(sum, float(dot) * weights.scales[group], x.scale, weights.mins[group], x.totals[group]);
  }
  return sum;
}

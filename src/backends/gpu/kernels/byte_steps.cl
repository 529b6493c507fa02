// The form that i8 and every block format are unpacked to, and the arithmetic on it. A group's products are summed
// exactly, as integers, and then scaled and added by the same float operations in every kernel.

#if FORMAT == DTYPE_I8
#define GROUPS 1
#define HAS_MINS 0
#endif

#define STEP_WORDS (kByteStep / 4)
#define GROUP_WORDS (STEP_WORDS / GROUPS)

typedef RoundedStep Activations;

/// A step of a row. Group g of its weights is scales[g] * its signed bytes + mins[g]. At twelve words, the steps of
/// eight rows start in different banks of shared memory.
struct Weights {
  u32 codes[STEP_WORDS] __attribute__((aligned(16)));
  float scales[2];
  float mins[2];
};

#if FORMAT == DTYPE_I8

FUNCTION Weights read_step(Row row, u32 step) {
  Weights weights = {{0}, {1}, {0}};
  if (row.is_aligned) {
    load_vector(row, 2 * step, weights.codes);
    load_vector(row, 2 * step + 1, weights.codes + 4);
    return weights;
  }
  UNROLL_FOR_REGISTERS
  for (int i = 0; i < kByteStep; ++i) {
    const i64 column = (i64)step * kByteStep + i;
    if (column < row.width) weights.codes[i / 4] |= (u32)row.first[column * row.stride] << i % 4 * 8;
  }
  return weights;
}

#else

FUNCTION Weights read_step(Row row, u32 step) {
  const Block block = block_of(row, step / (BLOCK_SIZE / kByteStep));
  const u32 first = step % (BLOCK_SIZE / kByteStep) * kByteStep;
  Weights weights = {{0}, {0}, {0}};
  UNROLL_FOR_REGISTERS
  for (u32 word = 0; word < STEP_WORDS; ++word) weights.codes[word] = codes_at(block, first + 4 * word);
  UNROLL_FOR_REGISTERS
  for (u32 group = 0; group < GROUPS; ++group) {
    const Line line = line_at(block, first + 16 * group);
    weights.scales[group] = line.scale;
    weights.mins[group] = line.min;
  }
  return weights;
}

#endif

/// Adds a group whose codes have the product `dot`. It is a macro so that steps can lie in any kind of memory.
#define WITH_GROUP(sum, dot, weights, x, group)                                    \
  with_scaled(sum, dot, (weights).scales[group], (weights).mins[group], (x).scale, \
              GROUPS == 2 ? (x).totals[group] : (x).totals[0] + (x).totals[1])

FUNCTION float with_scaled(float sum, i32 dot, float scale, float min, float x_scale, float x_total) {
  sum = fma((float)dot * scale, x_scale, sum);
  return HAS_MINS ? fma(min, x_total, sum) : sum;
}

FUNCTION float with_step(float sum, const Weights weights, const Activations x) {
  UNROLL
  for (int group = 0; group < GROUPS; ++group) {
    i32 dot = 0;
    UNROLL_FOR_REGISTERS
    for (int i = 0; i < GROUP_WORDS; ++i) {
      dot = byte_dot(weights.codes[group * GROUP_WORDS + i], x.codes[group * GROUP_WORDS + i], dot);
    }
    sum = WITH_GROUP(sum, dot, weights, x, group);
  }
  return sum;
}

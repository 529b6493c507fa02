// A subgroup's integer product of the steps of FRAGMENT_ROWS rows and FRAGMENT_TOKENS tokens in shared memory. Each
// lane gets four of the sums. They lie as NVIDIA's mma.m16n8 leaves them for 32 lanes, and as AMD's 16 x 16 MFMA does
// for 64, in the portable form too. All forms give the same numbers.

#define FRAGMENT_ROWS 16
#define FRAGMENT_TOKENS (LANES / 4)

FUNCTION int row_of_dot(int i) { return LANES == 32 ? LANE / 4 + i / 2 * 8 : LANE / 16 * 4 + i; }
FUNCTION int token_of_dot(int i) { return LANES == 32 ? LANE % 4 * 2 + i % 2 : LANE % 16; }

// multiply_fragment() adds the products of one group of the step to `dots`. Every lane of the subgroup must call it.

#if HAS_MATRIX_CORES && defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800

/// Of each 16 bytes, a lane gives word LANE % 4: of rows LANE / 4 and LANE / 4 + 8, and of token LANE / 4.
FUNCTION void multiply_fragment(LOCAL const Weights* rows, LOCAL const Activations* tokens, int group, i32* dots) {
  const int word = group * GROUP_WORDS + LANE % 4;
  LOCAL const u32* upper = rows[LANE / 4].codes + word;
  LOCAL const u32* lower = rows[LANE / 4 + 8].codes + word;
  LOCAL const u32* x = tokens[LANE / 4].codes + word;
#if GROUPS == 1
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+r"(dots[0]), "+r"(dots[1]), "+r"(dots[2]), "+r"(dots[3])
               : "r"(upper[0]), "r"(lower[0]), "r"(upper[4]), "r"(lower[4]), "r"(x[0]), "r"(x[4]));
#else
  asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
               : "+r"(dots[0]), "+r"(dots[1]), "+r"(dots[2]), "+r"(dots[3])
               : "r"(upper[0]), "r"(lower[0]), "r"(x[0]));
#endif
}

#elif HAS_MATRIX_CORES && defined(__gfx90a__)

typedef i32 FourDots __attribute__((ext_vector_type(4)));

/// Of each 16 bytes, a lane gives word LANE / 16: of row LANE % 16, and of token LANE % 16.
FUNCTION void multiply_fragment(LOCAL const Weights* rows, LOCAL const Activations* tokens, int group, i32* dots) {
  FourDots four = {dots[0], dots[1], dots[2], dots[3]};
  UNROLL
  for (int first = 0; first < GROUP_WORDS; first += 4) {
    const int word = group * GROUP_WORDS + first + LANE / 16;
    four =
        __builtin_amdgcn_mfma_i32_16x16x16i8(rows[LANE % 16].codes[word], tokens[LANE % 16].codes[word], four, 0, 0, 0);
  }
  UNROLL
  for (int i = 0; i < 4; ++i) dots[i] = four[i];
}

#else

FUNCTION void multiply_fragment(LOCAL const Weights* rows, LOCAL const Activations* tokens, int group, i32* dots) {
  UNROLL_FOR_REGISTERS
  for (int i = 0; i < 4; ++i) {
    LOCAL const u32* weights = rows[row_of_dot(i)].codes + group * GROUP_WORDS;
    LOCAL const u32* x = tokens[token_of_dot(i)].codes + group * GROUP_WORDS;
    UNROLL_FOR_REGISTERS
    for (int word = 0; word < GROUP_WORDS; ++word) dots[i] = byte_dot(weights[word], x[word], dots[i]);
  }
}

#endif

// fragments.cl on gfx90a. Of each half, a lane gives word LANE / 16 of row and of column LANE % 16.

typedef i32 FourIntegers __attribute__((ext_vector_type(4)));
typedef float FourFloats __attribute__((ext_vector_type(4)));

FUNCTION u32 own_word(const Lines lines, int part) { return *word_of_line(lines, LANE % 16, 4 * part + LANE / 16); }

FUNCTION void multiply_bytes(const Rows rows, const Columns columns, int first, int count, i32* dots) {
  FourIntegers four = {dots[0], dots[1], dots[2], dots[3]};
  UNROLL
  for (int part = first; part < first + count; ++part) {
    four = __builtin_amdgcn_mfma_i32_16x16x16i8(own_word(rows, part), own_word(columns, part), four, 0, 0, 0);
  }
  UNROLL
  for (int dot = 0; dot < 4; ++dot) dots[dot] = four[dot];
}

FUNCTION void multiply_floats(const Rows rows, const Columns columns, int exact, float* dots) {
  FourFloats four = {dots[0], dots[1], dots[2], dots[3]};
  UNROLL
  for (int part = 0; part < 2; ++part) {
    four = __builtin_amdgcn_mfma_f32_16x16x4f32(as_float(own_word(rows, part)), as_float(own_word(columns, part)), four,
                                                0, 0, 0);
  }
  UNROLL
  for (int dot = 0; dot < 4; ++dot) dots[dot] = four[dot];
}

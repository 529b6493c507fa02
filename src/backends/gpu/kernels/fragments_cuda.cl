// fragments.cl on sm_80 and later. Of each half, a lane holds word LANE % 4: of rows LANE / 4 and LANE / 4 + 8, and of
// column LANE / 4.

struct Rows {
  u32 words[4];
};

struct Columns {
  u32 words[2];
};

FUNCTION u32 shared_address(const u32* word) { return u32(__cvta_generic_to_shared(word)); }

/// The words of a half must be neighbours.
FUNCTION Rows rows_at(const Lines lines) {
  Rows rows;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(rows.words[0]), "=r"(rows.words[1]), "=r"(rows.words[2]), "=r"(rows.words[3])
               : "r"(shared_address(word_of_line(lines, LANE % 16, LANE / 16 * 4)))
               : "memory");
  return rows;
}

FUNCTION Columns columns_at(const Lines lines) {
  Columns columns;
  if (lines.word_pitch == 1) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1}, [%2];"
                 : "=r"(columns.words[0]), "=r"(columns.words[1])
                 : "r"(shared_address(word_of_line(lines, LANE % 8, LANE / 8 % 2 * 4)))
                 : "memory");
  } else {
    columns.words[0] = *word_of_line(lines, LANE / 4, LANE % 4);
    columns.words[1] = *word_of_line(lines, LANE / 4, LANE % 4 + 4);
  }
  return columns;
}

FUNCTION void multiply_bytes(const Rows rows, const Columns columns, int first, int count, i32* dots) {
  if (count == 2) {
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                 : "+r"(dots[0]), "+r"(dots[1]), "+r"(dots[2]), "+r"(dots[3])
                 : "r"(rows.words[0]), "r"(rows.words[1]), "r"(rows.words[2]), "r"(rows.words[3]),
                   "r"(columns.words[0]), "r"(columns.words[1]));
  } else {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                 : "+r"(dots[0]), "+r"(dots[1]), "+r"(dots[2]), "+r"(dots[3])
                 : "r"(rows.words[2 * first]), "r"(rows.words[2 * first + 1]), "r"(columns.words[first]));
  }
}

FUNCTION void multiply_tf32(const u32* rows, const u32* columns, float* dots) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(dots[0]), "+f"(dots[1]), "+f"(dots[2]), "+f"(dots[3])
      : "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "r"(columns[0]), "r"(columns[1]));
}

/// Rounds floats to the 11 bits that the cores take, and gives what is left over.
FUNCTION void split_floats(const u32* words, int count, bool is_exact, u32* high, u32* low) {
  UNROLL
  for (int i = 0; i < count; ++i) {
    high[i] = is_exact ? words[i] : (words[i] + 0x1000U) & 0xFFFFE000U;
    low[i] = as_uint(as_float(words[i]) - as_float(high[i]));
  }
}

/// Two or three products of the parts keep 22 of a float's 24 bits. An infinite factor can give NaN.
FUNCTION void multiply_floats(const Rows rows, const Columns columns, int exact, float* dots) {
  Rows high_rows, low_rows;
  Columns high_columns, low_columns;
  split_floats(rows.words, 4, exact == kRowsExact, high_rows.words, low_rows.words);
  split_floats(columns.words, 2, exact == kColumnsExact, high_columns.words, low_columns.words);
  if (exact != kRowsExact) multiply_tf32(low_rows.words, high_columns.words, dots);
  if (exact != kColumnsExact) multiply_tf32(high_rows.words, low_columns.words, dots);
  multiply_tf32(high_rows.words, high_columns.words, dots);
}

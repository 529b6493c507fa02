// A subgroup's product of FRAGMENT_ROWS rows and FRAGMENT_COLUMNS columns in shared memory, each of eight words: 32
// signed bytes or eight floats. Each lane gets four of the sums. They lie as NVIDIA's mma.m16n8 leaves them for 32
// lanes, and as AMD's 16 x 16 MFMA does for 64, in the portable form too. Every lane of the subgroup must make the same
// calls.
//
//   Rows rows_at(Lines), Columns columns_at(Lines)      fetch a factor, which may then serve several products
//   multiply_bytes(rows, columns, first, count, dots)   adds the products of `count` halves; exact in every form
//   multiply_floats(rows, columns, exact, dots)         adds the products of all eight words

#include "backends/gpu/kernels/subgroups.cl"

#define FRAGMENT_ROWS 16
#define FRAGMENT_COLUMNS (LANES / 4)

/// A lane's sums form so many rows of so many columns, and are counted row by row.
#define DOT_ROWS (LANES / 16)
#define DOT_COLUMNS (4 / DOT_ROWS)

FUNCTION int row_of_dot(int dot) { return LANES == 32 ? LANE / 4 + dot / 2 * 8 : LANE / 16 * 4 + dot; }
FUNCTION int column_of_dot(int dot) { return LANES == 32 ? LANE % 4 * 2 + dot % 2 : LANE % 16; }

/// Rows or columns, with the distances in words. Where a half's words are neighbours, it is aligned to 16 bytes.
struct Lines {
  LOCAL const u32* first;
  int line_pitch;
  int half_pitch;
  int word_pitch;
};

FUNCTION Lines lines_from(LOCAL const void* first, int line_pitch, int half_pitch, int word_pitch) {
  const Lines lines = {(LOCAL const u32*)first, line_pitch, half_pitch, word_pitch};
  return lines;
}

FUNCTION LOCAL const u32* word_of_line(const Lines lines, int line, int word) {
  return lines.first + line * lines.line_pitch + word / 4 * lines.half_pitch + word % 4 * lines.word_pitch;
}

/// Which factors are known to hold only values of f16 or bf16.
enum Exact { kNeitherExact, kRowsExact, kColumnsExact };

#if HAS_MATRIX_CORES && defined(__CUDA_ARCH__)
#include "backends/gpu/kernels/fragments_cuda.cl"
#else

typedef Lines Rows;
typedef Lines Columns;

FUNCTION Rows rows_at(const Lines lines) { return lines; }
FUNCTION Columns columns_at(const Lines lines) { return lines; }

#if HAS_MATRIX_CORES && defined(__gfx90a__)
#include "backends/gpu/kernels/fragments_hip.cl"
#else

FUNCTION void multiply_bytes(const Rows rows, const Columns columns, int first, int count, i32* dots) {
  UNROLL_FOR_REGISTERS
  for (int dot = 0; dot < 4; ++dot) {
    UNROLL_FOR_REGISTERS
    for (int word = 4 * first; word < 4 * (first + count); ++word) {
      dots[dot] = byte_dot(*word_of_line(rows, row_of_dot(dot), word), *word_of_line(columns, column_of_dot(dot), word),
                           dots[dot]);
    }
  }
}

FUNCTION void multiply_floats(const Rows rows, const Columns columns, int exact, float* dots) {
  UNROLL_FOR_REGISTERS
  for (int dot = 0; dot < 4; ++dot) {
    UNROLL_FOR_REGISTERS
    for (int word = 0; word < 8; ++word) {
      dots[dot] = fma(*(LOCAL const float*)word_of_line(rows, row_of_dot(dot), word),
                      *(LOCAL const float*)word_of_line(columns, column_of_dot(dot), word), dots[dot]);
    }
  }
}

#endif
#endif

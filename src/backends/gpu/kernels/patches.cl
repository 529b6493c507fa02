// How a tile of kTileRows rows by TOKENS tokens lies in shared memory, and is dealt out: each subgroup takes a patch of
// fragments.

#include "backends/gpu/kernels/fragments.cl"

enum {
  kPatchTokens = kNarrowTileTokens,
  kPatchesDown = SUBGROUPS * kPatchTokens / TOKENS,
  kPatchRows = kTileRows / kPatchesDown,
  kFragmentsDown = kPatchRows / FRAGMENT_ROWS,
  kFragmentsAcross = kPatchTokens / FRAGMENT_COLUMNS
};

#define FOR_EACH(index, count) UNROLL_FOR_REGISTERS for (int index = 0; index < (count); ++index)

/// An item's sums.
struct Patch {
  float sums[kFragmentsDown][kFragmentsAcross][4];
};

FUNCTION int first_patch_token(void) { return SUBGROUP / kPatchesDown * kPatchTokens; }
FUNCTION int fragment_row(int down) { return SUBGROUP % kPatchesDown * kPatchRows + down * FRAGMENT_ROWS; }
FUNCTION int fragment_token(int across) { return first_patch_token() + across * FRAGMENT_COLUMNS; }

/// The words of one step of all the rows and tokens. Each half lies beside those of the other lines.
struct TileWords {
  uint4 rows[2][kTileRows];
  uint4 tokens[2][TOKENS];
};

FUNCTION void put_words(LOCAL uint4* first_half, int lines, const u32* words) {
  first_half[0] = make_uint4(words[0], words[1], words[2], words[3]);
  first_half[lines] = make_uint4(words[4], words[5], words[6], words[7]);
}

FUNCTION Rows patch_rows(LOCAL const TileWords* words, int down) {
  return rows_at(lines_from(words->rows[0] + fragment_row(down), 4, 4 * kTileRows, 1));
}

FUNCTION Columns patch_tokens(LOCAL const TileWords* words, int across) {
  return columns_at(lines_from(words->tokens[0] + fragment_token(across), 4, 4 * TOKENS, 1));
}

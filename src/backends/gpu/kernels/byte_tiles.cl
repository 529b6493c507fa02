// A tile's arithmetic on bytes. Each subgroup takes a patch of 2 x 4 fragments. product_tiles.cl says what is defined.

#include "backends/gpu/kernels/byte_fragments.cl"

#define PATCH_ROWS (2 * FRAGMENT_ROWS)
#define PATCH_TOKENS (4 * FRAGMENT_TOKENS)

FUNCTION int fragment_row(int fragment) {
  return SUBGROUP % (kTileRows / PATCH_ROWS) * PATCH_ROWS + fragment % 2 * FRAGMENT_ROWS;
}

FUNCTION int fragment_token(int fragment) {
  return SUBGROUP / (kTileRows / PATCH_ROWS) * PATCH_TOKENS + fragment / 2 * FRAGMENT_TOKENS;
}

FUNCTION int row_of_sum(int sum) { return fragment_row(sum / 4) + row_of_dot(sum % 4); }
FUNCTION int token_of_sum(int sum) { return fragment_token(sum / 4) + token_of_dot(sum % 4); }
FUNCTION bool has_sums(i64 rows, int tokens) { return fragment_row(0) < rows && fragment_token(0) < tokens; }

FUNCTION void add_tile_step(LOCAL const Weights* rows, LOCAL const Activations* tokens, float* sums) {
  UNROLL_FOR_REGISTERS
  for (int group = 0; group < GROUPS; ++group) {
    UNROLL_FOR_REGISTERS
    for (int fragment = 0; fragment < ITEM_SUMS / 4; ++fragment) {
      i32 dots[4] = {0};
      multiply_fragment(rows + fragment_row(fragment), tokens + fragment_token(fragment), group, dots);
      UNROLL_FOR_REGISTERS
      for (int i = 0; i < 4; ++i) {
        const int sum = 4 * fragment + i;
        sums[sum] = WITH_GROUP(sums[sum], dots[i], rows[row_of_sum(sum)], tokens[token_of_sum(sum)], group);
      }
    }
  }
}

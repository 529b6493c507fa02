// A tile's arithmetic on floats. An item takes 4 rows, 32 apart, of 8 tokens. product_tiles.cl says what is defined.

FUNCTION int row_of_sum(int sum) { return ITEM % 32 + sum % 4 * 32; }
FUNCTION int token_of_sum(int sum) { return ITEM / 32 * 8 + sum / 4; }
FUNCTION bool has_sums(i64 rows, int tokens) { return row_of_sum(0) < rows && token_of_sum(0) < tokens; }

FUNCTION void add_tile_step(LOCAL const Weights* rows, LOCAL const Activations* tokens, float* sums) {
  UNROLL_FOR_REGISTERS
  for (int sum = 0; sum < ITEM_SUMS; ++sum) {
    sums[sum] = with_step(sums[sum], rows[row_of_sum(sum)], tokens[token_of_sum(sum)]);
  }
}

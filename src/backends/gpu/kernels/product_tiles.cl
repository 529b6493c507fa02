// Products of many tokens. A group takes a tile of the result. Round by round, each item unpacks one step of one row
// into shared memory, where all the tile's tokens meet it. The arithmetic defines:
//
//   row_of_sum(), token_of_sum()    where in the tile each of an item's sums lies
//   has_sums(rows, tokens)          false if none of the item's is needed, when the tile has only so many
//   add_tile_step()                 adds one step of the tile's rows and tokens to the item's sums

#include "backends/gpu/kernels/subgroups.cl"

#define ROUND_STEPS (GROUP_SIZE / kTileRows)
#define ITEM_SUMS (kTileRows * kTileTokens / GROUP_SIZE)

#if HAS_FLOATS
#include "backends/gpu/kernels/float_tiles.cl"
#else
#include "backends/gpu/kernels/byte_tiles.cl"
#endif

KERNEL void multiply_tiles(PRODUCT_PARAMETERS) {
  SHARED Weights rows[ROUND_STEPS][kTileRows];
  SHARED Activations tokens[ROUND_STEPS][kTileTokens];
  const Share share = SHARE(kTileRows, kTileTokens);
  const int own = ITEM % kTileRows;
  const int own_step = ITEM / kTileRows;
  const Row row = WEIGHT_ROW(share, own);
  GLOBAL const Activations* x = TOKEN_STEPS(share, min64(own, share.tokens - 1));
  const bool is_needed = has_sums(call.outputs - share.first_row, share.tokens);

  float sums[ITEM_SUMS] = {0};
  for (int first = 0; first < share.steps; first += ROUND_STEPS) {
    if (first + own_step < share.steps) {
      rows[own_step][own] = step_of(row, first + own_step);
      if (own < kTileTokens) tokens[own_step][own] = x[first + own_step];
    }
    BARRIER();
    for (int step = 0; is_needed && step < ROUND_STEPS && first + step < share.steps; ++step) {
      add_tile_step(rows[step], tokens[step], sums);
    }
    BARRIER();
  }

  // The epilogue is too long to unroll, and an array that a loop indexes cannot stay in registers: hence a copy.
  float finished[ITEM_SUMS];
  UNROLL_FOR_REGISTERS
  for (int sum = 0; sum < ITEM_SUMS; ++sum) finished[sum] = sums[sum];
  DECLARE_EPILOGUE;
  for (int sum = 0; is_needed && sum < ITEM_SUMS; ++sum) {
    finish(epilogue, share, row_of_sum(sum), token_of_sum(sum), finished[sum]);
  }
}

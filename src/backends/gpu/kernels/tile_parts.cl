// How the tiles of a product of many tokens are dealt out. Several groups may share a tile's steps, and then leave
// partial sums.

#include "backends/gpu/kernels/product.cl"

/// A part is whole runs of so many steps. Weights are asked for one run ahead.
enum { kRunSteps = HAS_FLOATS ? 64 : 32 };

/// The row, and the step of each round, that an item unpacks.
#define OWN_LINE (ITEM % kTileRows)
#define OWN_STEP (ITEM / kTileRows)
#define OUTPUT_ROWS (call.is_gated != 0 ? kTileRows / 2 : kTileRows)

/// The steps [first, stop) of a tile.
struct TilePart {
  i64 tile;
  int first;
  int stop;
};

FUNCTION TilePart part_of(const ProductCall call, i64 group) {
  const i64 tile = quotient(group, call.parts);
  const int steps = int(quotient(call.steps + call.parts * kRunSteps - 1, call.parts * kRunSteps)) * kRunSteps;
  const int first = int(group - tile * call.parts) * steps;
  const TilePart part = {tile, first, int(min64(first + steps, call.steps))};
  return part;
}

/// The partial sums of a group are [TOKENS, kTileRows].
FUNCTION i64 partial_index(i64 group, int token, int row) { return (group * TOKENS + token) * kTileRows + row; }

/// An item adds the parts of one element of a tile, in their order.
KERNEL void finish_tile_parts(PRODUCT_PARAMETERS) {
  const i64 tile = GLOBAL_ITEM / (TOKENS * kTileRows);
  const int token = int(GLOBAL_ITEM / kTileRows % TOKENS);
  const Share share = WITH_TOKENS(share_of(call, tile, OUTPUT_ROWS));
  if (token >= share.tokens || OWN_LINE >= OUTPUT_ROWS) return;
  float sum = 0;
  float up_sum = 0;
  UNROLL_FOR_LOADS
  for (int part = 0; part < call.parts; ++part) {
    const i64 at = partial_index(tile * call.parts + part, token, OWN_LINE);
    sum += ELEMENT(float, partials, at);
    up_sum += ELEMENT(float, partials, at + kTileRows - OUTPUT_ROWS);
  }
  DECLARE_EPILOGUE(share);
  finish(epilogue, share, OWN_LINE, token, sum, up_sum);
}

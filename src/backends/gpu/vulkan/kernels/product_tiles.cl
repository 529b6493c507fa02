// Products of many tokens, with no matrix cores. Round by round, each item unpacks one step of one row into shared
// memory, and then multiplies four rows by four tokens in registers. Its rows lie a quarter of a tile apart, so if the
// product is gated it holds both sums of each result.

#include "backends/gpu/kernels/tile_parts.cl"

enum { kOwnSide = 4, kItemsDown = kTileRows / kOwnSide, kItemsAcross = kNarrowTileTokens / kOwnSide };

#define FOR_OWN(index) UNROLL for (int index = 0; index < kOwnSide; ++index)

int own_row(int i) { return ITEM % kItemsDown + i * kItemsDown; }
int own_token(int j) { return ITEM / kItemsDown + j * kItemsAcross; }

shared Weights tile_rows[kRoundSteps][kTileRows];
shared Activations tile_tokens[kRoundSteps][kNarrowTileTokens];

void add_step(int step, inout float sums[kOwnSide][kOwnSide]) {
  Activations x[kOwnSide];
  FOR_OWN(j) x[j] = tile_tokens[step][own_token(j)];
  FOR_OWN(i) {
    const Weights weights = tile_rows[step][own_row(i)];
    FOR_OWN(j) sums[i][j] = with_step(sums[i][j], weights, x[j]);
  }
}

KERNEL void multiply_tiles(PRODUCT_PARAMETERS) {
  const TilePart part = part_of(call, GROUP);
  const Share share = WITH_TOKENS(share_of(call, part.tile, OUTPUT_ROWS));
  const int which = share.which + int(OWN_LINE >= OUTPUT_ROWS);
  const Row row = WEIGHT_ROW(which, row_index(share, OWN_LINE % OUTPUT_ROWS));
  DECLARE_EPILOGUE(share);

  for (int first_token = 0; first_token < share.tokens; first_token += kNarrowTileTokens) {
    const Staged x = STAGED_TOKEN(share, min(first_token + OWN_LINE, share.tokens - 1));
    float sums[kOwnSide][kOwnSide];
    FOR_OWN(i) FOR_OWN(j) sums[i][j] = 0;
    for (int first = part.first; first < part.stop; first += kRoundSteps) {
      const int step = first + OWN_STEP;
      if (step < part.stop) {
        tile_rows[OWN_STEP][OWN_LINE] = read_step(row, step);
        if (OWN_LINE < kNarrowTileTokens) tile_tokens[OWN_STEP][OWN_LINE] = read_activations(x, step);
      }
      BARRIER();
      NEVER_UNROLL
      for (int done = 0; done < min(kRoundSteps, part.stop - first); ++done) add_step(done, sums);
      BARRIER();
    }

    NEVER_UNROLL
    for (int own = 0; own < kOwnSide * kOwnSide; ++own) {
      const int i = own / kOwnSide;
      const int j = own % kOwnSide;
      const int token = first_token + own_token(j);
      if (call.parts > 1) {
        ELEMENT(float, partials, partial_index(GROUP, token, own_row(i))) = sums[i][j];
      } else if (own_row(i) < OUTPUT_ROWS) {
        finish(epilogue, share, own_row(i), token, sums[i][j], sums[i | kOwnSide / 2][j]);
      }
    }
  }
}

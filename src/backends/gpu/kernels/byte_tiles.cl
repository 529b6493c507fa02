// A tile's arithmetic on bytes. product_tiles.cl says what is defined.

struct TileStep {
  TileWords words;
  float scales[GROUPS][kTileRows];
  float token_scales[TOKENS];
  float mins[GROUPS][HAS_MINS ? kTileRows : 4];
  float totals[GROUPS][HAS_MINS ? TOKENS : 4];
};

FUNCTION void put_row(LOCAL TileStep* step, int row, const Weights weights) {
  put_words(step->words.rows[0] + row, kTileRows, weights.words);
  FOR_EACH(group, GROUPS) {
    step->scales[group][row] = weights.scales[group];
    if (HAS_MINS) step->mins[group][row] = weights.mins[group];
  }
}

FUNCTION void put_token(LOCAL TileStep* step, int token, const Activations x) {
  put_words(step->words.tokens[0] + token, TOKENS, x.words);
  step->token_scales[token] = x.scale;
  FOR_EACH(group, GROUPS) {
    if (HAS_MINS) step->totals[group][token] = x.totals[group];
  }
}

/// A sum that starts from the bits of this float stays a float, and that saves converting it.
#define DOT_BIAS 0x1.8p23F

/// Rounds as dot * scale does: the bias times a scale is exact, but for the huge ones that mxfp4 can have.
FUNCTION float scaled_dot(i32 biased, float scale) {
  if (FORMAT == DTYPE_MXFP4) return (as_float(biased) - DOT_BIAS) * scale;
  return fma(as_float(biased), scale, -DOT_BIAS * scale);
}

FUNCTION void add_tile_step(LOCAL const TileStep* step, Patch* patch) {
  Columns tokens[kFragmentsAcross];
  Rows rows[kFragmentsDown];
  FOR_EACH(across, kFragmentsAcross) tokens[across] = patch_tokens(&step->words, across);
  FOR_EACH(down, kFragmentsDown) rows[down] = patch_rows(&step->words, down);
  FOR_EACH(group, GROUPS) {
    FOR_EACH(down, kFragmentsDown) {
      FOR_EACH(across, kFragmentsAcross) {
        i32 dots[4];
        FOR_EACH(dot, 4) dots[dot] = as_uint(DOT_BIAS);
        multiply_bytes(rows[down], tokens[across], group, 2 / GROUPS, dots);
        FOR_EACH(dot, 4) {
          const int row = fragment_row(down) + row_of_dot(dot);
          const int token = fragment_token(across) + column_of_dot(dot);
          patch->sums[down][across][dot] =
              with_group(patch->sums[down][across][dot], scaled_dot(dots[dot], step->scales[group][row]),
                         step->token_scales[token], HAS_MINS ? step->mins[group][row] : 0,
                         HAS_MINS ? step->totals[group][token] : 0);
        }
      }
    }
  }
}

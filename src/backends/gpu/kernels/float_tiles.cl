// A tile's arithmetic on floats. product_tiles.cl says what is defined.

typedef TileWords TileStep;

FUNCTION void put_row(LOCAL TileStep* step, int row, const Weights weights) {
  put_words(step->rows[0] + row, kTileRows, weights.words);
}

FUNCTION void put_token(LOCAL TileStep* step, int token, const Activations x) {
  put_words(step->tokens[0] + token, TOKENS, x.words);
}

FUNCTION void add_tile_step(LOCAL const TileStep* step, Patch* patch) {
  Columns tokens[kFragmentsAcross];
  FOR_EACH(across, kFragmentsAcross) tokens[across] = patch_tokens(step, across);
  FOR_EACH(down, kFragmentsDown) {
    const Rows rows = patch_rows(step, down);
    FOR_EACH(across, kFragmentsAcross) {
      // Matrix cores round their sums toward zero, which a long row would accumulate.
      float dots[4] = {0};
      multiply_floats(rows, tokens[across], FORMAT == DTYPE_F32 ? kNeitherExact : kRowsExact, dots);
      FOR_EACH(dot, 4) patch->sums[down][across][dot] += dots[dot];
    }
  }
}

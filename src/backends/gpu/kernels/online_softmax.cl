// The softmax between the two products of attention, which takes the keys tile by tile. It ends attention_tiles.cl.

/// For each row, over the keys so far: the largest score, and the sums of exp(score - top) and of that times the value.
struct Softmax {
  float tops[kOwnRows];
  /// Over the item's own columns, until finish_softmax().
  float totals[kOwnRows];
  Slab sums;
};

FUNCTION void start_softmax(Softmax* softmax) {
  FOR_OWN(i, kOwnRows) {
    softmax->tops[i] = LOWEST_SCORE;
    softmax->totals[i] = 0;
  }
  clear_slab(&softmax->sums);
}

/// Takes in one more tile of scores, which it turns into weights. A hidden key's score is -infinity. The
/// caller then adds the weighted values to the sums.
FUNCTION void extend_softmax(LOCAL TileMemory* memory, Softmax* softmax, Tile* scores) {
  float tops[kOwnRows];
  FOR_OWN(i, kOwnRows) {
    tops[i] = softmax->tops[i];
    FOR_OWN(j, kOwnColumns) { tops[i] = fmax(tops[i], scores->at[i][j]); }
  }
  fold_rows(memory, kFoldMax, tops);
  FOR_OWN(i, kOwnRows) {
    const float kept = exp(softmax->tops[i] - tops[i]);
    softmax->tops[i] = tops[i];
    softmax->totals[i] *= kept;
    FOR_OWN(j, kOwnChannels) { softmax->sums.at[i][j] *= kept; }
    FOR_OWN(j, kOwnColumns) {
      scores->at[i][j] = exp(scores->at[i][j] - tops[i]);
      softmax->totals[i] += scores->at[i][j];
    }
  }
}

FUNCTION void finish_softmax(LOCAL TileMemory* memory, Softmax* softmax) {
  fold_rows(memory, kFoldSum, softmax->totals);
}

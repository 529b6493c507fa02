// A group takes one tile of rows through all the keys that they see.

#include "backends/gpu/kernels/attention_problem.cl"

FUNCTION void score_tile(const Problem* p, LOCAL TileMemory* memory, LOCAL TileLists* lists, const Range keys,
                         Tile* scores) {
  list_keys(p, lists, keys);
  BARRIER();
  multiply_rows(memory, ROWS_OF(p, kRoleQueries), lists->query_starts, ROWS_OF(p, kRoleKeys), lists->key_starts,
                scores);
  FOR_OWN(i, kOwnRows) {
    FOR_OWN(j, kOwnColumns) {
      scores->at[i][j] = score_of(p, pair_at(p, lists, keys.first, own_row(i), own_column(j)), scores->at[i][j]).value;
    }
  }
}

KERNEL void attend(PROBLEM_INPUTS, OUTPUT(result), OUTPUT(log_totals), CALL(AttentionCall)) {
  SHARED TileMemory memory;
  SHARED TileLists lists;
  DECLARE_PROBLEM;
  i64 number = GROUP;
  const i64 first_channel = take_digit(&number, call.parts) * kSlabChannels;
  // Under a causal mask the last rows see the most keys, so they go first.
  const i64 tile = call.tiles - 1 - take_digit(&number, call.tiles);
  choose_head(&problem, number);
  const Range rows = choose_tile(&problem, tile, false);
  if (rows.first >= rows.end) return;

  list_rows(&problem, &lists, rows);
  Softmax softmax;
  start_softmax(&softmax);
  Range seen = keys_seen_by(&problem, rows);
  do {
    Tile scores;
    score_tile(&problem, &memory, &lists, seen, &scores);
    extend_softmax(&memory, &softmax, &scores);
    add_weighted_rows(&memory, &scores, ROWS_OF(&problem, kRoleValues), lists.value_starts, first_channel,
                      &softmax.sums);
    seen.first += kAttentionTile;
  } while (seen.first < seen.end);
  finish_softmax(&memory, &softmax);

  FOR_OWN(i, kOwnRows) {
    if (lists.query_starts[own_row(i)] < 0) continue;
    const i64 row = dense_row(&problem, lists.queries[own_row(i)], lists.heads[own_row(i)]);
    const float total = softmax.totals[i];
    if (first_channel + own_channel(0) == 0) ELEMENT(float, log_totals, row) = softmax.tops[i] + log(total);
    FOR_OWN(j, kOwnChannels) {
      const i64 channel = first_channel + own_channel(j);
      if (channel >= call.value_dim) continue;
      store_float(WRITTEN_BYTES(result), row * call.value_dim + channel, call.operands[kRoleQueries].dtype,
                  total == 0 ? 0 : softmax.sums.at[i][j] / total);
    }
  }
}

/// Writes the scores of the keys that are seen.
KERNEL void write_scores(PROBLEM_INPUTS, OUTPUT(result), CALL(AttentionCall)) {
  SHARED TileMemory memory;
  SHARED TileLists lists;
  DECLARE_PROBLEM;
  i64 number = GROUP;
  const i64 tile = take_digit(&number, call.tiles);
  choose_head(&problem, number);
  const Range rows = choose_tile(&problem, tile, false);
  if (rows.first >= rows.end) return;

  list_rows(&problem, &lists, rows);
  Range seen = keys_seen_by(&problem, rows);
  do {
    Tile scores;
    score_tile(&problem, &memory, &lists, seen, &scores);
    FOR_OWN(i, kOwnRows) {
      FOR_OWN(j, kOwnColumns) {
        const Pair pair = pair_at(&problem, &lists, seen.first, own_row(i), own_column(j));
        if (pair.is_seen) ELEMENT(float, result, map_element(&problem, pair)) = scores.at[i][j];
      }
    }
    BARRIER();
    seen.first += kAttentionTile;
  } while (seen.first < seen.end);
}

// The gradients of the queries, the keys and the values. A group owns a tile of one of them and walks over the other
// side, so no two groups add to one element.

#include "backends/gpu/kernels/attention_gradients.cl"

/// One item for each row. The mean is the product of the row's result and that result's gradient.
KERNEL void find_moments(GRADIENT_INPUTS, INPUT(result), INPUT(log_totals), OUTPUT(found), CALL(AttentionCall)) {
  DECLARE_PROBLEM;
  i64 batch = GLOBAL_ITEM;
  const i64 head = take_digit(&batch, call.heads);
  const i64 query = take_digit(&batch, call.queries);
  if (batch >= call.batch) return;
  problem.batch = batch;
  problem.sequence = sequence_at(&problem, 0);
  const HeadRows results = rows_of_role(&problem, kRoleResult, BYTES(result));
  const HeadRows of_results = rows_of_role(&problem, kRoleArrived, BYTES(arrived));
  RowMoments row = {ELEMENT(float, log_totals, index_of(&problem, kRoleLogTotals, query, head, 0)), 0};
  for (i64 channel = 0; channel < call.value_dim; channel += 4) {
    row.mean = add_dot(row.mean, load_four(results, index_of(&problem, kRoleResult, query, head, 0), channel),
                       load_four(of_results, index_of(&problem, kRoleArrived, query, head, 0), channel));
  }
  ELEMENT(RowMoments, found, GLOBAL_ITEM) = row;
}

/// Stores the item's channels of its row `i` of a slab.
FUNCTION void store_own_row(GLOBAL float* row, i64 width, i64 first_channel, const Slab* sums, int i) {
  FOR_OWN(j, kOwnChannels) {
    if (first_channel + own_channel(j) < width) row[first_channel + own_channel(j)] = sums->at[i][j];
  }
}

KERNEL void query_gradient(GRADIENT_INPUTS, OUTPUT(gradient), CALL(AttentionCall)) {
  SHARED TileMemory memory;
  SHARED TileLists lists;
  DECLARE_PROBLEM;
  i64 number = GROUP;
  const i64 first_channel = take_digit(&number, call.parts) * kSlabChannels;
  const i64 tile = call.tiles - 1 - take_digit(&number, call.tiles);
  choose_head(&problem, number);
  const Range rows = choose_tile(&problem, tile, false);
  if (rows.first >= rows.end) return;

  list_rows(&problem, &lists, rows);
  Slab sums;
  clear_slab(&sums);
  Range seen = keys_seen_by(&problem, rows);
  do {
    list_keys(&problem, &lists, seen);
    BARRIER();
    Tile factors;
    find_factors(&problem, &memory, &lists, seen.first, BYTES(arrived), AS(RowMoments, moments), kRoleQueries,
                 &factors);
    add_weighted_rows(&memory, &factors, ROWS_OF(&problem, kRoleKeys), lists.key_starts, first_channel, &sums);
    seen.first += kAttentionTile;
  } while (seen.first < seen.end);

  FOR_OWN(i, kOwnRows) {
    if (lists.query_starts[own_row(i)] < 0) continue;
    const i64 row = dense_row(&problem, lists.queries[own_row(i)], lists.heads[own_row(i)]);
    store_own_row(WRITTEN_AS(float, gradient) + row * call.head_dim, call.head_dim, first_channel, &sums, i);
  }
}

/// Of the keys or of the values, as `call.role` says.
KERNEL void key_gradient(GRADIENT_INPUTS, OUTPUT(gradient), CALL(AttentionCall)) {
  SHARED TileMemory memory;
  SHARED TileLists lists;
  DECLARE_PROBLEM;
  i64 number = GROUP;
  const i64 first_channel = take_digit(&number, call.parts) * kSlabChannels;
  const i64 tile = take_digit(&number, call.tiles);
  choose_head(&problem, number);
  const Range own = choose_tile(&problem, tile, true);
  if (own.first >= own.end) return;

  const bool of_keys = call.role == kRoleKeys;
  const HeadRows terms =
      of_keys ? ROWS_OF(&problem, kRoleQueries) : rows_of_role(&problem, kRoleArrived, BYTES(arrived));
  list_keys(&problem, &lists, own);
  Slab sums;
  clear_slab(&sums);
  Range rows = rows_that_see(&problem, own);
  do {
    list_rows(&problem, &lists, rows);
    BARRIER();
    Tile factors;
    find_factors(&problem, &memory, &lists, own.first, BYTES(arrived), AS(RowMoments, moments),
                 of_keys ? kRoleKeys : kRoleValues, &factors);
    add_weighted_rows(&memory, &factors, terms, of_keys ? lists.query_starts : lists.arrived_starts, first_channel,
                      &sums);
    rows.first += kAttentionTile;
  } while (rows.first < rows.end);

  FOR_OWN(i, kOwnRows) {
    if (own.first + own_row(i) >= own.end) continue;
    const i64 key = problem.batch * call.keys + SEQUENCE(&problem).first_key + own.first + own_row(i);
    const i64 row = key * call.kv_heads + quotient(problem.head, call.heads_per_kv);
    store_own_row(WRITTEN_AS(float, gradient) + row * terms.width, terms.width, first_channel, &sums, i);
  }
}

// The gradients of the terms that are added to the scores, which all start as zeros. A group takes a share of the tiles
// of one head's rows. It alone adds to those rows' gradients, and it has a gradient of the table to itself.

#include "backends/gpu/kernels/attention_gradients.cl"

/// The gradients of the scores of one tile, which all items can read.
struct SharedTile {
  LOCAL const TileMemory* memory;
  LOCAL const TileLists* lists;
  i64 first_key;
  int rows;
  int keys;
};

FUNCTION Pair pair_of(const Problem* p, const SharedTile tile, int row, int column) {
  return pair_at(p, tile.lists, tile.first_key, row, column);
}

FUNCTION void add_to_bias(const Problem* p, const SharedTile tile, GLOBAL float* gradient) {
  const int column = ITEM % kAttentionTile;
  for (int row = ITEM / kAttentionTile; column < tile.keys && row < tile.rows; row += GROUP_SIZE / kAttentionTile) {
    gradient[map_element(p, pair_of(p, tile, row, column))] = shared_element(tile.memory, row, column);
  }
}

FUNCTION void add_to_slopes(const Problem* p, const SharedTile tile, GLOBAL float* gradient) {
  if (ITEM >= tile.rows) return;
  float sum = 0;
  for (int column = 0; column < tile.keys; ++column) {
    sum = fma(shared_element(tile.memory, ITEM, column), distance_of(pair_of(p, tile, ITEM, column)), sum);
  }
  gradient[dense_row(p, tile.lists->queries[ITEM], p->head)] -= sum;
}

FUNCTION void add_to_relative_queries(const Problem* p, const SharedTile tile, GLOBAL float* gradient) {
  for (i64 element = ITEM; element < tile.rows * p->call.table_width; element += GROUP_SIZE) {
    i64 row = element;
    const i64 channel = take_digit(&row, p->call.table_width);
    const Pair first = pair_of(p, tile, int(row), 0);
    float sum = 0;
    for (int column = 0; column < tile.keys; ++column) {
      const float factor = shared_element(tile.memory, int(row), column);
      if (factor == 0) continue;
      sum = fma(factor, element_of(p, kRoleTable, p->head, table_row(p, first.position, first.key + column), channel),
                sum);
    }
    gradient[dense_row(p, first.query, p->head) * p->call.table_width + channel] += sum;
  }
}

/// The first column of the tile whose key takes the given row of the table, or a later one, for a query's position.
FUNCTION int first_column_from(const Problem* p, const SharedTile tile, i64 position, i64 row) {
  if (row == 0) return 0;
  if (row == p->call.table_rows) return tile.keys;
  const i64 width = p->call.grid_width;
  i64 key = max64(row - p->call.origin + place_of(p, position), 0);
  if (width != 0) {
    const i64 across = take_digit(&key, 2 * width - 1);
    key = key * width + min64(across, width);
  }
  return int(min64(max64(key - tile.first_key, 0), tile.keys));
}

/// An item gathers one element of the table at a time, from the pairs that look it up.
FUNCTION void add_to_table(const Problem* p, const SharedTile tile, GLOBAL float* gradient) {
  if (tile.rows <= 0 || tile.keys <= 0) return;
  const i64 width = p->call.table_width;
  const i64 first_position = pair_of(p, tile, 0, 0).position;
  const i64 lowest = table_row(p, first_position + tile.rows - 1, tile.first_key);
  const i64 highest = table_row(p, first_position, tile.first_key + tile.keys - 1);
  for (i64 element = lowest * width + ITEM; element < (highest + 1) * width; element += GROUP_SIZE) {
    i64 wanted = element;
    const i64 channel = take_digit(&wanted, width);
    float sum = 0;
    for (int row = 0; row < tile.rows; ++row) {
      const int end = first_column_from(p, tile, first_position + row, wanted + 1);
      float factor = 0;
      for (int column = first_column_from(p, tile, first_position + row, wanted); column < end; ++column) {
        factor += shared_element(tile.memory, row, column);
      }
      if (factor != 0) sum = fma(factor, relative_query(p, pair_of(p, tile, row, 0), channel), sum);
    }
    gradient[element] += sum;
  }
}

/// `of_tables` is [parts, ..., heads, rows, width].
KERNEL void term_gradients(GRADIENT_INPUTS, OUTPUT(of_bias), OUTPUT(of_slopes), OUTPUT(of_tables),
                           OUTPUT(of_relative_queries), CALL(AttentionCall)) {
  SHARED TileMemory memory;
  SHARED TileLists lists;
  DECLARE_PROBLEM;
  i64 plane = GROUP;
  i64 index = take_digit(&plane, call.parts);
  choose_head(&problem, plane);
  const i64 table_start = (index * call.batch * call.heads + plane) * call.table_rows * call.table_width;
  do {
    const Range rows = choose_tile(&problem, index, false);
    list_rows(&problem, &lists, rows);
    Range seen = keys_seen_by(&problem, rows);
    do {
      list_keys(&problem, &lists, seen);
      BARRIER();
      Tile factors;
      find_factors(&problem, &memory, &lists, seen.first, BYTES(arrived), AS(RowMoments, moments), kRoleBias, &factors);
      share_tile(&memory, &factors);
      BARRIER();
      const SharedTile tile = {&memory, &lists, seen.first, int(max64(rows.end - rows.first, 0)),
                               int(min64(seen.end - seen.first, kAttentionTile))};
      if (IS_GIVEN(of_bias)) add_to_bias(&problem, tile, WRITTEN_AS(float, of_bias));
      if (IS_GIVEN(of_slopes)) add_to_slopes(&problem, tile, WRITTEN_AS(float, of_slopes));
      if (IS_GIVEN(of_tables)) add_to_table(&problem, tile, WRITTEN_AS(float, of_tables) + table_start);
      if (IS_GIVEN(of_relative_queries))
        add_to_relative_queries(&problem, tile, WRITTEN_AS(float, of_relative_queries));
      BARRIER();
      seen.first += kAttentionTile;
    } while (seen.first < seen.end);
    index += call.parts;
  } while (index < call.tiles);
}

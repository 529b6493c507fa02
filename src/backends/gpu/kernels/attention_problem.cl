// The operands of attention(), the queries and keys of one tile, and the score of one pair of them.

#include "backends/gpu/calls/attention.h"
#include "backends/gpu/kernels/attention_tiles.cl"

IN_MEMORY(AttentionSequence)

struct Problem {
  AttentionCall call;
  Bytes data[kRoleKeyMask + 1];
  /// Those of all the batch, and the one that is being worked on.
  Bytes sequences;
  Bytes sequence;
  i64 batch;
  /// The first of `call.task_heads`.
  i64 head;
};

#define PROBLEM_INPUTS                                                                                           \
  INPUT(queries), INPUT(keys), INPUT(values), INPUT(bias), INPUT(slopes), INPUT(table), INPUT(relative_queries), \
      INPUT(key_mask), INPUT(sequences)

/// Declares `problem`, in a kernel that has PROBLEM_INPUTS.
#define DECLARE_PROBLEM                                                                                     \
  Problem problem = {call,                                                                                  \
                     {BYTES(queries), BYTES(keys), BYTES(values), BYTES(bias), BYTES(slopes), BYTES(table), \
                      BYTES(relative_queries), BYTES(key_mask)},                                            \
                     BYTES(sequences),                                                                      \
                     BYTES(sequences),                                                                      \
                     0,                                                                                     \
                     0}

#define SEQUENCE(p) AT(AttentionSequence, (p)->sequence, 0)

/// One of the sequences of the chosen index of the batch.
FUNCTION Bytes sequence_at(const Problem* p, i64 own) {
  return ADDRESS_OF(AttentionSequence, p->sequences, p->batch * p->call.sequences + own);
}

FUNCTION bool has_role(const Problem* p, int role) { return p->call.operands[role].is_given != 0; }

/// The index of an element of an operand, in the sequence's index of the batch.
FUNCTION i64 index_of(const Problem* p, int role, i64 i, i64 j, i64 k) {
  const AttentionOperand operand = p->call.operands[role];
  return SEQUENCE(p).starts[role] + i * operand.strides[0] + j * operand.strides[1] + k * operand.strides[2];
}

FUNCTION float element_of(const Problem* p, int role, i64 i, i64 j, i64 k) {
  return load_float(p->data[role], index_of(p, role, i, j, k), p->call.operands[role].dtype);
}

FUNCTION HeadRows rows_of_role(const Problem* p, int role, Bytes data) {
  const i64 width = role == kRoleQueries || role == kRoleKeys ? p->call.head_dim : p->call.value_dim;
  return head_rows(data, p->call.operands[role].strides[2], width, p->call.operands[role].dtype);
}

#define ROWS_OF(p, role) rows_of_role(p, role, (p)->data[role])

/// Sets the batch and the head from what remains of a group's number.
FUNCTION void choose_head(Problem* p, i64 number) {
  p->head = take_digit(&number, quotient(p->call.heads, p->call.task_heads)) * p->call.task_heads;
  p->batch = number;
}

/// Numbers the tiles of all sequences without a sum over their lengths, at the cost of up to one empty tile for each.
FUNCTION i64 first_tile(const Problem* p, i64 own, bool of_keys) {
  const AttentionSequence sequence = AT(AttentionSequence, sequence_at(p, own), 0);
  return (of_keys ? sequence.first_key : sequence.first_query * p->call.task_heads) / kAttentionTile + own;
}

/// Some keys of a sequence, or some of its rows, which are its queries times the task's heads.
struct Range {
  i64 first;
  i64 end;
};

FUNCTION Range range_within(i64 first, i64 end, i64 size) {
  const Range range = {min64(max64(first, 0), size), min64(end, size)};
  return range;
}

/// Sets the sequence to that of a tile of keys or of rows, and gives the tile, which may be empty.
FUNCTION Range choose_tile(Problem* p, i64 tile, bool of_keys) {
  i64 own = 0;
  for (i64 end = p->call.sequences; end - own > 1;) {
    const i64 middle = (own + end) / 2;
    if (first_tile(p, middle, of_keys) <= tile) {
      own = middle;
    } else {
      end = middle;
    }
  }
  p->sequence = sequence_at(p, own);
  const i64 first = (tile - first_tile(p, own, of_keys)) * kAttentionTile;
  return range_within(first, first + kAttentionTile,
                      of_keys ? SEQUENCE(p).keys : SEQUENCE(p).queries * p->call.task_heads);
}

/// The position of a query of the sequence.
FUNCTION i64 position_of(const Problem* p, i64 query) { return query + SEQUENCE(p).keys - SEQUENCE(p).queries; }

/// The keys in the windows of some rows. Tiles start at fixed positions, so that a row's bits are its own.
FUNCTION Range keys_seen_by(const Problem* p, const Range rows) {
  if (rows.first >= rows.end) return range_within(0, 0, 0);
  const i64 first = max64(position_of(p, quotient(rows.first, p->call.task_heads)) - p->call.before, 0);
  const i64 last = position_of(p, quotient(rows.end - 1, p->call.task_heads)) + p->call.after;
  return range_within(first - first % kAttentionTile, last + 1, SEQUENCE(p).keys);
}

FUNCTION Range rows_that_see(const Problem* p, const Range keys) {
  const i64 first = keys.first - p->call.after - position_of(p, 0);
  const i64 end = keys.end + p->call.before - position_of(p, 0);
  return range_within(first * p->call.task_heads, end * p->call.task_heads, SEQUENCE(p).queries * p->call.task_heads);
}

/// The rows and the keys of a tile. A start is -1 past the end, and for a key that is masked.
struct TileLists {
  i64 query_starts[kAttentionTile];
  i64 arrived_starts[kAttentionTile];
  i64 key_starts[kAttentionTile];
  i64 value_starts[kAttentionTile];
  /// Counted from the first query of all sequences.
  i32 queries[kAttentionTile];
  i32 heads[kAttentionTile];
};

/// Lists the first rows of a range. A barrier must follow.
FUNCTION void list_rows(const Problem* p, LOCAL TileLists* lists, const Range rows) {
  if (ITEM >= kAttentionTile) return;
  const bool exists = rows.first + ITEM < rows.end;
  i64 query = rows.first + ITEM;
  const i64 head = p->head + take_digit(&query, p->call.task_heads);
  query += SEQUENCE(p).first_query;
  lists->query_starts[ITEM] = exists ? index_of(p, kRoleQueries, query, head, 0) : -1;
  lists->arrived_starts[ITEM] = exists ? index_of(p, kRoleArrived, query, head, 0) : -1;
  lists->queries[ITEM] = i32(query);
  lists->heads[ITEM] = i32(head);
}

/// Lists the first keys of a range. A barrier must follow.
FUNCTION void list_keys(const Problem* p, LOCAL TileLists* lists, const Range keys) {
  if (ITEM >= kAttentionTile) return;
  const i64 key = SEQUENCE(p).first_key + keys.first + ITEM;
  const i64 kv_head = quotient(p->head, p->call.heads_per_kv);
  const bool exists =
      keys.first + ITEM < keys.end &&
      (!has_role(p, kRoleKeyMask) || AT(u8, p->data[kRoleKeyMask], index_of(p, kRoleKeyMask, key, 0, 0)) != 0);
  lists->key_starts[ITEM] = exists ? index_of(p, kRoleKeys, key, kv_head, 0) : -1;
  lists->value_starts[ITEM] = exists ? index_of(p, kRoleValues, key, kv_head, 0) : -1;
}

/// A row and a key of a tile.
struct Pair {
  i64 query;
  i64 head;
  /// Both are positions in the sequence.
  i64 position;
  i64 key;
  bool is_seen;
};

FUNCTION Pair pair_at(const Problem* p, LOCAL const TileLists* lists, i64 first_key, int row, int column) {
  Pair pair;
  pair.query = lists->queries[row];
  pair.head = lists->heads[row];
  pair.position = position_of(p, pair.query - SEQUENCE(p).first_query);
  pair.key = first_key + column;
  pair.is_seen = lists->query_starts[row] >= 0 && lists->key_starts[column] >= 0 &&
                 pair.key >= pair.position - p->call.before && pair.key <= pair.position + p->call.after;
  return pair;
}

FUNCTION float distance_of(const Pair pair) { return fabs(float(pair.key - pair.position)); }

/// Among the rows of a dense [..., queries, heads, width].
FUNCTION i64 dense_row(const Problem* p, i64 query, i64 head) {
  return (p->batch * p->call.queries + query) * p->call.heads + head;
}

/// Among the elements of a dense [..., heads, queries, keys].
FUNCTION i64 map_element(const Problem* p, const Pair pair) {
  return ((p->batch * p->call.heads + pair.head) * p->call.queries + pair.query) * p->call.keys +
         SEQUENCE(p).first_key + pair.key;
}

/// Spreads the lines of a grid apart, so that a pair's offset in the table is the difference of its places.
FUNCTION i64 place_of(const Problem* p, i64 position) {
  const i64 width = p->call.grid_width;
  if (width == 0) return position;
  const i64 line = position >= 0 ? quotient(position, width) : -quotient(width - 1 - position, width);
  return position + line * (width - 1);
}

FUNCTION i64 table_row(const Problem* p, i64 position, i64 key) {
  return min64(max64(p->call.origin + place_of(p, key) - place_of(p, position), 0), p->call.table_rows - 1);
}

FUNCTION float relative_query(const Problem* p, const Pair pair, i64 channel) {
  return has_role(p, kRoleRelativeQueries) ? element_of(p, kRoleRelativeQueries, pair.query, pair.head, channel) : 1;
}

struct Score {
  /// -infinity if the key is hidden.
  float value;
  /// The derivative by the product of the query and the key.
  float slope;
};

FUNCTION Score score_of(const Problem* p, const Pair pair, float product) {
  Score score = {pair.is_seen ? p->call.scale * product : -INFINITY, p->call.scale};
  if (!pair.is_seen) return score;
  if (p->call.soft_cap != 0) {
    const float capped = tanh(score.value / p->call.soft_cap);
    score.value = p->call.soft_cap * capped;
    score.slope *= fma(-capped, capped, 1.0F);
  }
  if (has_role(p, kRoleBias)) {
    score.value += element_of(p, kRoleBias, pair.head, pair.query, SEQUENCE(p).first_key + pair.key);
  }
  if (has_role(p, kRoleSlopes)) score.value -= element_of(p, kRoleSlopes, pair.query, pair.head, 0) * distance_of(pair);
  if (has_role(p, kRoleTable)) {
    const i64 row = table_row(p, pair.position, pair.key);
    float term = 0;
    for (i64 channel = 0; channel < p->call.table_width; ++channel) {
      term = fma(relative_query(p, pair, channel), element_of(p, kRoleTable, pair.head, row, channel), term);
    }
    score.value += term;
  }
  return score;
}

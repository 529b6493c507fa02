// Paged attention for prompts, and the merging of the parts of the keys. paged_decoding.cl takes the other tokens.

#include "backends/gpu/kernels/paged_task.cl"

/// A tile's rows are some heads of neighbouring tokens of one sequence. The group of the first token takes them all.
KERNEL void attend_runs(PAGED_PARAMETERS) {
  SHARED TileMemory memory;
  SHARED i64 query_starts[kAttentionTile];
  SHARED i64 key_starts[kAttentionTile];
  SHARED int row_positions[kAttentionTile];
  DECLARE_PLACES;
  const PagedTask task = task_of(call, GROUP);
  const int tile_tokens = kAttentionTile / call.task_heads;
  const bool leads = task.token % tile_tokens == 0 || !continues_run(places, task.token);
  int tokens = 0;
  int last_position = -1;
  if (leads && is_in_run(places, task.token)) {
    do {
      last_position = (int)max64(last_position, position_of(places, task.token + tokens));
      ++tokens;
    } while ((task.token + tokens) % tile_tokens != 0 && continues_run(places, task.token + tokens));
  }
  i64 first_key = task.part * kAttentionTile;
  if (first_key > last_position) return;

  const int rows = tokens * task.heads;
  if (ITEM < kAttentionTile) {
    const i64 token = task.token + ITEM / task.heads;
    query_starts[ITEM] = ITEM < rows ? query_start(call, token, task.first_head + ITEM % task.heads) : -1;
    row_positions[ITEM] = ITEM < rows ? position_of(places, token) : -1;
  }
  const int head_dim = call.cache.head_dim;
  Softmax softmax;
  start_softmax(&softmax);
  do {
    if (ITEM < kAttentionTile) {
      const i64 key = first_key + ITEM;
      key_starts[ITEM] =
          key <= last_position ? slot_start(places, sequence_of(places, task.token), task.kv_head, key) : -1;
    }
    BARRIER();
    Tile scores;
    multiply_rows(&memory, head_rows(BYTES(queries), call.query_strides[2], head_dim, call.dtype), query_starts,
                  head_rows(BYTES(key_pages), 1, head_dim, call.cache.dtype), key_starts, &scores);
    FOR_OWN(i, kOwnRows) {
      FOR_OWN(j, kOwnColumns) {
        const bool is_seen = first_key + own_column(j) <= row_positions[own_row(i)];
        scores.at[i][j] = is_seen ? call.scale * scores.at[i][j] : -INFINITY;
      }
    }
    extend_softmax(&memory, &softmax, &scores, head_rows(BYTES(value_pages), 1, head_dim, call.cache.dtype), key_starts,
                   task.first_channel);
    first_key += call.parts * kAttentionTile;
  } while (first_key <= last_position);
  finish_softmax(&memory, &softmax);

  FOR_OWN(i, kOwnRows) {
    if (own_row(i) >= rows) continue;
    const i64 row = (task.token + own_row(i) / task.heads) * call.heads + task.first_head + own_row(i) % task.heads;
    FOR_OWN(j, kOwnChannels) {
      store_part(call, WRITTEN_BYTES(result), WRITTEN_AS(float, partials), row, task.part,
                 task.first_channel + own_channel(j), softmax.tops[i], softmax.totals[i], softmax.sums.at[i][j]);
    }
  }
}

/// An item gives one element of the result, from those parts that hold any of its token's keys, in their order.
KERNEL void merge_parts(PLACE_INPUTS, INPUT(partials), OUTPUT(result), CALL(PagedAttentionCall)) {
  DECLARE_PLACES;
  i64 row = GLOBAL_ITEM;
  const i64 channel = take_digit(&row, call.cache.head_dim);
  const int position = position_of(places, quotient(row, call.heads));
  if (position < 0) return;
  const int parts = (int)min64(call.parts, position / kAttentionTile + 1);
  float top = LOWEST_SCORE;
  for (int part = 0; part < parts; ++part)
    top = fmax(top, AS(float, partials)[partial_start(call, row, part) + kPartialTop]);
  float total = 0;
  float sum = 0;
  for (int part = 0; part < parts; ++part) {
    GLOBAL const float* partial = AS(float, partials) + partial_start(call, row, part);
    const float kept = exp(partial[kPartialTop] - top);
    total = fma(kept, partial[kPartialTotal], total);
    sum = fma(kept, partial[kPartialSums + channel], sum);
  }
  store_float(WRITTEN_BYTES(result), GLOBAL_ITEM, call.dtype, sum / total);
}

// Paged attention for prompts, and the merging of the parts of the keys. paged_decoding.cl takes the other tokens.

#include "backends/gpu/kernels/attention_tiles.cl"
#include "backends/gpu/kernels/paged_task.cl"

/// A tile's rows are some heads of neighbouring tokens of one sequence. The group of the first token takes them all.
KERNEL void attend_runs(PAGED_PARAMETERS) {
  SHARED TileMemory memory;
  SHARED i64 query_starts[kAttentionTile];
  SHARED i64 key_starts[kAttentionTile];
  SHARED int row_positions[kAttentionTile];
  DECLARE_PLACES;
  const int tile_tokens = kAttentionTile / call.task_heads;
  const PagedTask task = task_of(call, GROUP, tile_tokens);
  const bool leads = task.token % tile_tokens == 0 || !continues_run(places, task.token);
  int tokens = 0;
  int first_position = 0x7FFFFFFF;
  int last_position = -1;
  if (leads && is_in_run(places, task.token)) {
    const int most = tile_tokens - int(task.token % tile_tokens);
    do {
      const int position = position_of(places, task.token + tokens);
      if (position >= 0) first_position = int(min64(first_position, position));
      last_position = int(max64(last_position, position));
    } while (++tokens < most && continues_run(places, task.token + tokens));
  }
  const int earliest = first_seen(call, first_position);
  i64 first_key = first_tile_of(call, task.part, earliest);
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
      const bool is_seen = key >= earliest && key <= last_position;
      key_starts[ITEM] = is_seen ? slot_start(places, sequence_of(places, task.token), task.kv_head, key) : -1;
    }
    BARRIER();
    Tile scores;
    multiply_rows(&memory, head_rows(BYTES(queries), call.query_strides[2], head_dim, call.dtype), query_starts,
                  head_rows(BYTES(key_pages), 1, head_dim, CACHE), key_starts, &scores);
    FOR_OWN(i, kOwnRows) {
      FOR_OWN(j, kOwnColumns) {
        scores.at[i][j] = score_of(call, OR_NULL(bias), task.first_head + own_row(i) % task.heads,
                                   row_positions[own_row(i)] - int(first_key) - own_column(j), scores.at[i][j]);
      }
    }
    extend_softmax(&memory, &softmax, &scores);
    add_weighted_rows(&memory, &scores, head_rows(BYTES(value_pages), 1, head_dim, CACHE), key_starts,
                      task.first_channel, &softmax.sums);
    first_key += call.parts * kAttentionTile;
  } while (first_key <= last_position);
  finish_softmax(&memory, &softmax);

  FOR_OWN(i, kOwnRows) {
    if (own_row(i) >= rows) continue;
    const i64 row = (task.token + own_row(i) / task.heads) * call.heads + task.first_head + own_row(i) % task.heads;
    FOR_OWN(j, kOwnChannels) {
      store_part(call, WRITTEN_BYTES(result), WRITTEN_BYTES(partials), row, task.part,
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
  const u32 first = first_seen(call, position) / kAttentionTile;
  const u32 stop = first + u32(min64(call.parts, position / kAttentionTile + 1 - first));
  float top = LOWEST_SCORE;
  UNROLL_FOR_LOADS
  for (u32 tile = first; tile < stop; ++tile) {
    top = fmax(top, ELEMENT(float, partials, partial_start(call, row, int(tile % call.parts)) + kPartialTop));
  }
  float total = 0;
  float sum = 0;
  UNROLL_FOR_LOADS
  for (u32 tile = first; tile < stop; ++tile) {
    Bytes partial = BYTES(partials) + 4 * partial_start(call, row, int(tile % call.parts));
    const float kept = exp(AT(float, partial, kPartialTop) - top);
    total = fma(kept, AT(float, partial, kPartialTotal), total);
    sum = fma(kept, AT(float, partial, kPartialSums + channel), sum);
  }
  store_float(WRITTEN_BYTES(result), GLOBAL_ITEM, call.dtype, sum / total);
}

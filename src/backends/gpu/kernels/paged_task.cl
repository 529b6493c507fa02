// How paged attention is dealt out. KV lengths are data, so there is a group for each token, some heads of one KV head,
// and one of a fixed number of parts of the keys. A group that finds nothing to do ends at once.

#include "backends/gpu/kernels/attention_basics.cl"
#include "backends/gpu/kernels/places.cl"

#define PAGED_PARAMETERS                                                                                             \
  INPUT(key_pages), INPUT(value_pages), PLACE_INPUTS, INPUT(queries), INPUT(bias), OUTPUT(result), OUTPUT(partials), \
      CALL(PagedAttentionCall)

struct PagedTask {
  i64 token;
  i64 kv_head;
  i64 first_head;
  int heads;
  int part;
  int first_channel;
};

/// Tokens go in tiles of `tile_tokens`. The first of each most often has all its work, so those are dealt out first.
FUNCTION PagedTask task_of(const PagedAttentionCall call, i64 group, int tile_tokens) {
  PagedTask task;
  task.first_channel = int(take_digit(&group, call.slabs)) * kSlabChannels;
  const i64 first =
      take_digit(&group, quotient(call.heads_per_kv + call.task_heads - 1, call.task_heads)) * call.task_heads;
  task.heads = int(min64(call.task_heads, call.heads_per_kv - first));
  task.kv_head = take_digit(&group, call.cache.kv_heads);
  task.first_head = task.kv_head * call.heads_per_kv + first;
  task.part = int(take_digit(&group, call.parts));
  // The last tokens see the most keys, so they go first.
  const i64 tiles = quotient(call.cache.tokens + tile_tokens - 1, tile_tokens);
  task.token = (tiles - 1 - take_digit(&group, tiles)) * tile_tokens;
  task.token += group;
  return task;
}

/// Whether a token is live, and of the same sequence as the one before.
FUNCTION bool continues_run(const Places places, i64 token) {
  return token > 0 && token < places.live_tokens && sequence_of(places, token) == sequence_of(places, token - 1);
}

FUNCTION bool is_in_run(const Places places, i64 token) {
  return continues_run(places, token) || continues_run(places, token + 1);
}

FUNCTION i64 query_start(const PagedAttentionCall call, i64 token, i64 head) {
  return token * call.query_strides[0] + head * call.query_strides[1];
}

FUNCTION int first_seen(const PagedAttentionCall call, int position) {
  return int(max64(i64(position) + 1 - call.window, 0));
}

/// The start of a part's first tile that ends after `key`.
FUNCTION i64 first_tile_of(const PagedAttentionCall call, int part, int key) {
  const u32 tile = key / kAttentionTile;
  return i64(tile + (part + call.parts - tile % call.parts) % call.parts) * kAttentionTile;
}

/// For a key that lies `distance` before the token.
FUNCTION float score_of(const PagedAttentionCall call, Bytes bias, i64 head, int distance, float product) {
  if (distance < 0 || distance >= call.window) return -INFINITY;
  float score = call.scale * product;
  if (call.soft_cap > 0) score = call.soft_cap * tanh(score / call.soft_cap);
  if (bias != NO_BYTES)
    score += AT(float, bias, head * call.bias_strides[0] + min64(distance, call.distances - 1) * call.bias_strides[1]);
  return score;
}

/// Asks for the key and the value that start at an element of the pages, if they are whole vectors of floats.
FUNCTION void prefetch_slot(Bytes key_pages, Bytes value_pages, i64 start, int head_dim) {
  const int bytes = CACHE == DTYPE_F32 ? 4 : 2;
  if (CACHE == DTYPE_Q8_0 || start < 0 || (u64(key_pages) | u64(value_pages) | head_dim * bytes) % 16 != 0) return;
  prefetch_bytes(key_pages + start * bytes, head_dim * bytes);
  prefetch_bytes(value_pages + start * bytes, head_dim * bytes);
}

/// The index of the partial result of a row of the result.
FUNCTION i64 partial_start(const PagedAttentionCall call, i64 row, int part) {
  return (row * call.parts + part) * (kPartialSums + call.cache.head_dim);
}

/// Stores one channel of what a part of the keys gives a row: as the result if that is the only part.
FUNCTION void store_part(const PagedAttentionCall call, WrittenBytes result, WrittenBytes partials, i64 row, int part,
                         int channel, float top, float total, float sum) {
  if (channel >= call.cache.head_dim) return;
  if (call.parts == 1) {
    store_float(result, row * call.cache.head_dim + channel, call.dtype, sum / total);
    return;
  }
  WrittenBytes partial = partials + 4 * partial_start(call, row, part);
  AT(float, partial, kPartialSums + channel) = sum;
  if (channel == 0) {
    AT(float, partial, kPartialTop) = top;
    AT(float, partial, kPartialTotal) = total;
  }
}

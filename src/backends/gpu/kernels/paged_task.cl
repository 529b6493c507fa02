// How paged attention is dealt out. KV lengths are data, so there is a group for each token, some heads of one KV head,
// and one of a fixed number of parts of the keys. A group that finds nothing to do ends at once.

#include "backends/gpu/kernels/attention_tiles.cl"
#include "backends/gpu/kernels/places.cl"

#define PAGED_PARAMETERS                                                                                \
  INPUT(key_pages), INPUT(value_pages), PLACE_INPUTS, INPUT(queries), OUTPUT(result), OUTPUT(partials), \
      CALL(PagedAttentionCall)

struct PagedTask {
  i64 token;
  i64 kv_head;
  i64 first_head;
  int heads;
  int part;
  int first_channel;
};

FUNCTION PagedTask task_of(const PagedAttentionCall call, i64 group) {
  PagedTask task;
  task.first_channel = (int)take_digit(&group, call.slabs) * kSlabChannels;
  const i64 first =
      take_digit(&group, quotient(call.heads_per_kv + call.task_heads - 1, call.task_heads)) * call.task_heads;
  task.heads = (int)min64(call.task_heads, call.heads_per_kv - first);
  task.kv_head = take_digit(&group, call.cache.kv_heads);
  task.first_head = task.kv_head * call.heads_per_kv + first;
  task.part = (int)take_digit(&group, call.parts);
  // The last tokens see the most keys, so they go first.
  task.token = call.cache.tokens - 1 - group;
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

/// The index of the partial result of a row of the result.
FUNCTION i64 partial_start(const PagedAttentionCall call, i64 row, int part) {
  return (row * call.parts + part) * (kPartialSums + call.cache.head_dim);
}

/// Stores one channel of what a part of the keys gives a row: as the result if that is the only part.
FUNCTION void store_part(const PagedAttentionCall call, GLOBAL u8* result, GLOBAL float* partials, i64 row, int part,
                         int channel, float top, float total, float sum) {
  if (channel >= call.cache.head_dim) return;
  if (call.parts == 1) {
    store_float(result, row * call.cache.head_dim + channel, call.dtype, sum / total);
    return;
  }
  GLOBAL float* partial = partials + partial_start(call, row, part);
  partial[kPartialSums + channel] = sum;
  if (channel == 0) {
    partial[kPartialTop] = top;
    partial[kPartialTotal] = total;
  }
}

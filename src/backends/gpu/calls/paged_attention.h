#pragma once

#include "backends/gpu/calls/attention_tiles.h"
#include "backends/gpu/calls/rope.h"

namespace treadle::gpu {

enum { kPageSlots = 32 };

/// The pages, of which keys and values are both dense [pages, kv_heads, kPageSlots, head_dim], and the tokens' places.
struct PagedCache {
  i64 pages;
  i64 kv_heads;
  i64 tokens;
  i64 position_stride;
  i64 sequence_stride;
  i64 table_sizes[2];
  i64 table_strides[2];
  i32 head_dim;
  i32 dtype;
};

struct WriteCacheCall {
  PagedCache cache;
  Rotation keys;
  View values;
};

/// A group that attends for one token takes up to kTokenHeads heads, whose queries have up to kTokenChannels channels.
enum { kTokenHeads = 8, kTokenChannels = 2048 };

/// What comes before the weighted sums of the values in the partial result of one head over one part of its keys.
enum { kPartialTop, kPartialTotal, kPartialSums };

struct PagedAttentionCall {
  PagedCache cache;
  i64 query_strides[3];
  i64 heads;
  /// The heads that share a KV head, and how many of them one group takes.
  i64 heads_per_kv;
  i32 task_heads;
  i32 slabs;
  /// Part p of the keys is their tiles p, p + parts, and so on. With one part there are no partial results.
  i32 parts;
  /// Whether tokens with a neighbour of their own sequence are left to the kernel that works in tiles.
  i32 has_tiles;
  /// Of the queries and the result.
  i32 dtype;
  float scale;
  float soft_cap;
  /// The most keys that a token sees.
  i32 window;
  /// The bias has so many for each head.
  i64 distances;
  i64 bias_strides[2];
};

}  // namespace treadle::gpu

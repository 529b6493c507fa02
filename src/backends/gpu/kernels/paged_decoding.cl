// Paged attention for one token at a time, which is bound by memory. Keys and values, of type CACHE, go straight to
// registers, and each serves all the heads of the group. The items take three roles for each tile of keys.

#include "backends/gpu/kernels/paged_task.cl"

enum {
  /// So many items share the channels of a key, and so many the softmax of a head, with two keys each.
  kItemsPerKey = GROUP_SIZE / kAttentionTile,
  kItemsPerHead = GROUP_SIZE / kTokenHeads,
  /// The loads that an item has under way.
  kFetches = 8
};

struct DecodingMemory {
  float4 queries[kTokenChannels / 4];
  /// [head][key]: the shares of a dot product that the key's items have. At the end, each item's sums for one head.
  float4 shares[kTokenHeads * kAttentionTile];
  float weights[kAttentionTile][kTokenHeads];
  i64 key_starts[kAttentionTile];
  /// For each head, what remains of the earlier weights under the new top.
  float kept[kTokenHeads];
  float tops[kTokenHeads];
  float totals[kTokenHeads];
};

/// An item's share of the dot products of one key with the queries of all heads.
FUNCTION void multiply_key(LOCAL DecodingMemory* memory, const HeadRows keys, i64 start, int heads) {
  const int fours = (int(keys.width) + 3) / 4;
  float shares[kTokenHeads];
  FOR_OWN(head, kTokenHeads) { shares[head] = 0; }
  for (int first = ITEM % kItemsPerKey; start >= 0 && first < fours; first += kFetches * kItemsPerKey) {
    uint4 bits[kFetches];
    FOR_OWN(i, kFetches) { bits[i] = fetch_four(keys, start, 4 * (first + i * kItemsPerKey)); }
    FOR_OWN(i, kFetches) {
      const int four = first + i * kItemsPerKey;
      if (four >= fours) continue;
      const float4 key = widen_four(bits[i], keys.dtype);
      FOR_OWN(head, kTokenHeads) {
        if (head < heads) shares[head] = add_dot(shares[head], memory->queries[head * fours + four], key);
      }
    }
  }
  FOR_OWN(head, kTokenHeads) {
    COMPONENT(memory->shares[head * kAttentionTile + ITEM / kItemsPerKey], ITEM % kItemsPerKey) = shares[head];
  }
}

/// The score of a key of the tile for the head whose softmax this item works on. The tile starts `distance` back.
FUNCTION float key_score(const PagedAttentionCall call, Bytes bias, const PagedTask task,
                         LOCAL const DecodingMemory* memory, int distance, int key) {
  const int head = ITEM / kItemsPerHead;
  if (head >= task.heads || memory->key_starts[key] < 0) return -INFINITY;
  const float4 shares = memory->shares[head * kAttentionTile + key];
  return score_of(call, bias, task.first_head + head, distance - key, (shares.x + shares.y) + (shares.z + shares.w));
}

/// Takes two keys into the softmax of one head, whose top and whose total over this item's keys are given.
FUNCTION void weigh_keys(LOCAL DecodingMemory* memory, Exchange exchange, float score, float other_score, float* top,
                         float* total) {
  const int head = ITEM / kItemsPerHead;
  const int key = ITEM % kItemsPerHead;
  const float new_top = fold_lanes(exchange, kFoldMax, fmax(*top, fmax(score, other_score)), kItemsPerHead);
  const float kept = exp(*top - new_top);
  const float weight = exp(score - new_top);
  const float other_weight = exp(other_score - new_top);
  memory->weights[key][head] = weight;
  memory->weights[key + kItemsPerHead][head] = other_weight;
  if (key == 0) memory->kept[head] = kept;
  *top = new_top;
  *total = fma(*total, kept, weight + other_weight);
}

/// The items form teams that each span a value, with four channels for an item, and the teams take the keys in turn.
FUNCTION void add_values(LOCAL const DecodingMemory* memory, const HeadRows values, int team_items, int heads,
                         INOUT float sums[kTokenHeads][4]) {
  FOR_OWN(head, kTokenHeads) {
    FOR_OWN(j, 4) { sums[head][j] *= memory->kept[head]; }
  }
  const int teams = GROUP_SIZE / team_items;
  const int team = ITEM / team_items;
  for (int first = team; team < teams && first < kAttentionTile; first += kFetches * teams) {
    uint4 bits[kFetches];
    FOR_OWN(i, kFetches) {
      const int key = first + i * teams;
      bits[i] = fetch_four(values, key < kAttentionTile ? memory->key_starts[key] : -1, 4 * (ITEM % team_items));
    }
    FOR_OWN(i, kFetches) {
      const int key = first + i * teams;
      if (key >= kAttentionTile) continue;
      const float4 value = widen_four(bits[i], values.dtype);
      FOR_OWN(head, kTokenHeads) {
        if (head < heads) add_weighted(sums[head], memory->weights[key][head], value);
      }
    }
  }
}

KERNEL void attend_tokens(PAGED_PARAMETERS) {
  SHARED DecodingMemory memory;
  DECLARE_EXCHANGE;
  DECLARE_PLACES;
  const PagedTask task = task_of(call, GROUP, 1);
  const int position = call.has_tiles != 0 && is_in_run(places, task.token) ? -1 : position_of(places, task.token);
  const int earliest = first_seen(call, position);
  i64 first_key = first_tile_of(call, task.part, earliest);
  if (first_key > position) return;

  const int head_dim = call.cache.head_dim;
  const int fours = (head_dim + 3) / 4;
  for (int at = ITEM; at < task.heads * fours; at += GROUP_SIZE) {
    memory.queries[at] = load_four(head_rows(BYTES(queries), call.query_strides[2], head_dim, call.dtype),
                                   query_start(call, task.token, task.first_head + at / fours), 4 * (at % fours));
  }
  BARRIER();

  const int sequence = sequence_of(places, task.token);
  float top = LOWEST_SCORE;
  float total = 0;
  float sums[kTokenHeads][4];
  FOR_OWN(head, kTokenHeads) {
    FOR_OWN(j, 4) { sums[head][j] = 0; }
  }
  do {
    const i64 key = first_key + ITEM / kItemsPerKey;
    const i64 start = key >= earliest && key <= position ? slot_start(places, sequence, task.kv_head, key) : -1;
    if (ITEM % kItemsPerKey == 0) {
      memory.key_starts[ITEM / kItemsPerKey] = start;
      prefetch_slot(BYTES(key_pages), BYTES(value_pages), start, head_dim);
    }
    multiply_key(&memory, head_rows(BYTES(key_pages), 1, head_dim, CACHE), start, task.heads);
    BARRIER();
    const int distance = position - int(first_key);
    const int own_key = ITEM % kItemsPerHead;
    weigh_keys(&memory, exchange, key_score(call, OR_NULL(bias), task, &memory, distance, own_key),
               key_score(call, OR_NULL(bias), task, &memory, distance, own_key + kItemsPerHead), &top, &total);
    BARRIER();
    add_values(&memory, head_rows(BYTES(value_pages), 1, head_dim, CACHE), fours, task.heads, sums);
    BARRIER();
    first_key += call.parts * kAttentionTile;
  } while (first_key <= position);

  total = fold_lanes(exchange, kFoldSum, total, kItemsPerHead);
  if (ITEM % kItemsPerHead == 0) {
    memory.tops[ITEM / kItemsPerHead] = top;
    memory.totals[ITEM / kItemsPerHead] = total;
  }
  int head = 0;
  do {
    // An index that is not a constant would move the sums from registers to memory.
    FOR_OWN(own, kTokenHeads) {
      if (own == head) memory.shares[ITEM] = make_float4(sums[own][0], sums[own][1], sums[own][2], sums[own][3]);
    }
    BARRIER();
    for (int channel = ITEM; channel < head_dim; channel += GROUP_SIZE) {
      float sum = 0;
      for (int team = 0; team < GROUP_SIZE / fours; ++team)
        sum += COMPONENT(memory.shares[team * fours + channel / 4], channel % 4);
      store_part(call, WRITTEN_BYTES(result), WRITTEN_BYTES(partials), task.token * call.heads + task.first_head + head,
                 task.part, channel, memory.tops[head], memory.totals[head], sum);
    }
    BARRIER();
  } while (++head < task.heads);
}

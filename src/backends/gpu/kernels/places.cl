// Where the tokens of a batch lie in the paged cache.

#include "backends/gpu/calls/paged_attention.h"

struct Places {
  PagedCache cache;
  Bytes positions;
  Bytes sequences;
  Bytes page_table;
  i64 live_tokens;
  Faults faults;
};

#define PLACE_INPUTS INPUT(positions), INPUT(sequences), INPUT(page_table)

/// NVRTC 13.0 crashes on a list of initialisers that holds a struct from a kernel's parameter.
FUNCTION Places places_of(const PagedCache cache, Bytes positions, Bytes sequences, Bytes page_table, i64 live_tokens,
                          Faults faults) {
  Places places;
  places.cache = cache;
  places.positions = positions;
  places.sequences = sequences;
  places.page_table = page_table;
  places.live_tokens = live_tokens;
  places.faults = faults;
  return places;
}

/// Declares `places`, in a kernel that has PLACE_INPUTS and a `call.cache`.
#define DECLARE_PLACES                                                                               \
  const Places places = places_of(call.cache, BYTES(positions), BYTES(sequences), BYTES(page_table), \
                                  LIVE_COUNT(call.cache.tokens), FAULTS)

FUNCTION int sequence_of(const Places places, i64 token) {
  return AT(i32, places.sequences, token * places.cache.sequence_stride);
}

/// -1 for a token that is dead, or whose position or sequence is a fault.
FUNCTION int position_of(const Places places, i64 token) {
  if (token >= places.live_tokens) return -1;
  const int position = AT(i32, places.positions, token * places.cache.position_stride);
  const bool is_good = is_within(places.faults, kBadPosition, position, places.cache.table_sizes[1] * kPageSlots) &&
                       is_within(places.faults, kBadSequence, sequence_of(places, token), places.cache.table_sizes[0]);
  return is_good ? position : -1;
}

/// The index of the first element of a key and of its value, or -1 if its page is a fault.
FUNCTION i64 slot_start(const Places places, int sequence, i64 kv_head, i64 position) {
  const PagedCache cache = places.cache;
  const int page =
      AT(i32, places.page_table, sequence * cache.table_strides[0] + position / kPageSlots * cache.table_strides[1]);
  if (!is_within(places.faults, kBadPage, page, cache.pages)) return -1;
  return ((page * cache.kv_heads + kv_head) * kPageSlots + position % kPageSlots) * cache.head_dim;
}

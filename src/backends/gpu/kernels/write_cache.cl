// Each item writes one channel of a key, which it first turns if there is a table, and the same channel of its value.

#include "backends/gpu/kernels/head_rows.cl"
#include "backends/gpu/kernels/places.cl"
#include "backends/gpu/kernels/rotation.cl"
#include "backends/gpu/kernels/subgroups.cl"

struct CacheEntry {
  /// Among the elements of the pages, or -1 if nothing is to be written.
  i64 index;
  float key;
  float value;
};

FUNCTION CacheEntry entry_of(const WriteCacheCall call, const Places places, Bytes keys, Bytes values, Bytes table,
                             i64 item) {
  const i64 row = quotient(item, call.cache.head_dim);
  const i64 channel = item - row * call.cache.head_dim;
  const i64 token = quotient(row, call.cache.kv_heads);
  const int position = position_of(places, token);
  CacheEntry entry = {-1, 0, 0};
  if (position < 0) return entry;
  const i64 start = slot_start(places, sequence_of(places, token), row - token * call.cache.kv_heads, position);
  if (start < 0) return entry;
  entry.index = start + channel;
  entry.key = turned_channel(call.keys, keys, table, row, channel);
  entry.value = load_float(values, row_start(call.values, row) + channel * call.values.step, call.values.dtype);
  return entry;
}

/// The elements of a block are those of neighbouring lanes. Gives the bytes of the host's encoder.
FUNCTION void store_q8_0(Exchange exchange, WrittenBytes pages, i64 index, float value) {
  const float scale = fold_lanes(exchange, kFoldMax, value != value ? INFINITY : fabs(value), kQ8Codes) / 127;
  if (index < 0) return;
  WrittenBytes block = pages + index / kQ8Codes * kQ8Bytes;
  const u16 stored = float_to_f16(scale);
  const float scaled = stored != 0 && stored != float_to_f16(INFINITY) ? value * (1 / scale) : 0;
  AT(i8, block + 2, index % kQ8Codes) = i8(round(scaled));
  if (index % kQ8Codes == 0) AT(u16, block, 0) = stored;
}

#define WRITE_CACHE_PARAMETERS \
  OUTPUT(key_pages), OUTPUT(value_pages), PLACE_INPUTS, INPUT(keys), INPUT(values), INPUT(table), CALL(WriteCacheCall)

KERNEL void write_float_cache(WRITE_CACHE_PARAMETERS) {
  DECLARE_PLACES;
  const CacheEntry entry = entry_of(call, places, BYTES(keys), BYTES(values), BYTES(table), GLOBAL_ITEM);
  if (entry.index < 0) return;
  store_float(WRITTEN_BYTES(key_pages), entry.index, call.cache.dtype, entry.key);
  store_float(WRITTEN_BYTES(value_pages), entry.index, call.cache.dtype, entry.value);
}

KERNEL void write_q8_0_cache(WRITE_CACHE_PARAMETERS) {
  DECLARE_EXCHANGE;
  DECLARE_PLACES;
  const CacheEntry entry = entry_of(call, places, BYTES(keys), BYTES(values), BYTES(table), GLOBAL_ITEM);
  store_q8_0(exchange, WRITTEN_BYTES(key_pages), entry.index, entry.key);
  store_q8_0(exchange, WRITTEN_BYTES(value_pages), entry.index, entry.value);
}

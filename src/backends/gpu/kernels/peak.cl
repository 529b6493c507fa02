// Each of these uses one resource as fast as it can.

#include "backends/gpu/calls/peak.h"

/// The result means nothing, but no compiler may drop the work: any item would store it if it had these bits.
FUNCTION void keep(WrittenBytes result, bool is_first, u32 bits) {
  if (is_first || bits == 0x9E3779B9U) AT(u32, result, 0) = bits;
}

KERNEL void read_memory(INPUT(memory), OUTPUT(result), CALL(PeakReadCall)) {
  const i64 skipped = -i64(u64(BYTES(memory))) & 15;
  const i64 count = max64(call.bytes - skipped, 0) / 16;
  const i64 stream_length = call.groups * GROUP_SIZE;
  Bytes vectors = BYTES(memory) + skipped;
  i64 at = (GROUP - quotient(GROUP, call.groups) * call.groups) * GROUP_SIZE + ITEM;
  u32 seen = 0;
  for (int stream = 0; stream < (count > 0 ? int(call.streams) : 0); ++stream, at += stream_length) {
    const uint4 words = AT(uint4, vectors, min64(at, count - 1));
    seen += words.x ^ words.y ^ words.z ^ words.w;
  }
  keep(WRITTEN_BYTES(result), GLOBAL_ITEM == 0, seen);
}

#define FOR_EACH_CHAIN(chain) UNROLL for (int chain = 0; chain < kPeakChains; ++chain)

KERNEL void multiply_floats(OUTPUT(result), CALL(PeakMultiplyCall)) {
  const float factor = 1 / float(call.factor);
  float chains[kPeakChains];
  FOR_EACH_CHAIN(chain) chains[chain] = float(ITEM + chain);
  for (int turn = 0; turn < kPeakRounds; ++turn) {
    FOR_EACH_CHAIN(chain) chains[chain] = fma(chains[chain], factor, factor);
  }
  u32 seen = 0;
  FOR_EACH_CHAIN(chain) seen += as_uint(chains[chain]);
  keep(WRITTEN_BYTES(result), GLOBAL_ITEM == 0, seen);
}

KERNEL void multiply_bytes(OUTPUT(result), CALL(PeakMultiplyCall)) {
  i32 chains[kPeakChains];
  FOR_EACH_CHAIN(chain) chains[chain] = ITEM + chain;
  for (int turn = 0; turn < kPeakRounds; ++turn) {
    FOR_EACH_CHAIN(chain) chains[chain] = byte_dot(chains[chain], call.factor, chains[chain]);
  }
  u32 seen = 0;
  FOR_EACH_CHAIN(chain) seen += u32(chains[chain]);
  keep(WRITTEN_BYTES(result), GLOBAL_ITEM == 0, seen);
}

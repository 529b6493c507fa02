// Where the parts of staged activations lie. calls/staging.h describes the layout.

#include "backends/gpu/calls/staging.h"

/// The offset of the first (0) or the second half of a token's step, which takes up `step_bytes`.
FUNCTION i64 half_offset(u32 tokens, u32 token, u32 step, int step_bytes, int part) {
  return (u64)step * (tokens * step_bytes) + (part * tokens + token) * 16;
}

/// The offset of the scale (0) of a step of bytes, or of the sum of a half (1, 2).
FUNCTION i64 factor_offset(u32 tokens, u32 token, u32 step, int factor) {
  return (u64)step * (tokens * kStagedByteStep) + (tokens * 32 + (factor * tokens + token) * 4);
}

/// One of the staged tokens.
struct Staged {
  GLOBAL const u8* data;
  int tokens;
  int token;
};

FUNCTION void read_halves(const Staged staged, int step, int step_bytes, u32* words) {
  UNROLL
  for (int part = 0; part < 2; ++part) {
    const uint4 four =
        *(GLOBAL const uint4*)(staged.data + half_offset(staged.tokens, staged.token, step, step_bytes, part));
    words[4 * part] = four.x;
    words[4 * part + 1] = four.y;
    words[4 * part + 2] = four.z;
    words[4 * part + 3] = four.w;
  }
}

FUNCTION float read_factor(const Staged staged, int step, int factor) {
  return *(GLOBAL const float*)(staged.data + factor_offset(staged.tokens, staged.token, step, factor));
}

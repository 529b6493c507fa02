// Where the parts of staged activations lie. calls/staging.h describes the layout.

#include "backends/gpu/calls/staging.h"

/// The offset of the first (0) or the second half of a token's step, which takes up `step_bytes`.
FUNCTION i64 half_offset(u32 tokens, u32 token, u32 step, int step_bytes, int part) {
  return i64(step) * (tokens * step_bytes) + (part * tokens + token) * 16;
}

/// The offset of the scale (0) of a step of bytes, or of the sum of a half (1, 2).
FUNCTION i64 factor_offset(u32 tokens, u32 token, u32 step, int factor) {
  return i64(step) * (tokens * kStagedByteStep) + (tokens * 32 + (factor * tokens + token) * 4);
}

/// One of the staged tokens.
struct Staged {
  Bytes data;
  int tokens;
  int token;
};

/// Sets the first (0) or the second half of a step's words.
FUNCTION void set_half(INOUT u32 words[8], int part, const uint4 four) {
  words[4 * part] = four.x;
  words[4 * part + 1] = four.y;
  words[4 * part + 2] = four.z;
  words[4 * part + 3] = four.w;
}

FUNCTION void read_halves(const Staged staged, int step, int step_bytes, INOUT u32 words[8]) {
  UNROLL
  for (int part = 0; part < 2; ++part) {
    set_half(words, part, AT(uint4, staged.data + half_offset(staged.tokens, staged.token, step, step_bytes, part), 0));
  }
}

FUNCTION float read_factor(const Staged staged, int step, int factor) {
  return AT(float, staged.data + factor_offset(staged.tokens, staged.token, step, factor), 0);
}

#pragma once

// A product's activations are staged step by step, and a step is the part of a row that an item takes at once. It holds
// planes with an entry for each token, so that neighbouring items read neighbouring tokens: two of 16 bytes, with the
// halves of its values, and for bytes three of a float, with their scale and the sum of each half, as rounded.

#include "backends/gpu/calls/norm.h"

namespace treadle::gpu {

enum { kByteStep = 32, kFloatStep = 8 };

/// What one token's step takes up.
enum { kStagedByteStep = 48, kStagedFloatStep = 32 };

/// A tile takes so many steps at a time, so the staged ones are padded with zeros to a multiple of this.
enum { kRoundSteps = 2 };

/// So that the offsets within a step fit 32 bits.
enum { kMostStagedTokens = 1 << 26 };

struct StageCall {
  View x;
  /// With the padding.
  i64 steps;
};

struct NormalizedStageCall {
  NormCall norm;
  i64 steps;
  /// That share a token. Each works out the norm for itself.
  i64 groups;
};

}  // namespace treadle::gpu

#pragma once

#include "backends/gpu/calls/weight.h"

namespace treadle::gpu {

/// A step is the part of a row that an item takes at once.
enum { kByteStep = 32, kFloatStep = 8 };

/// The most tokens that a group of a matrix-vector kernel takes, and the part of the result that a tile is.
enum { kFewTokens = 8, kTileTokens = 64, kTileRows = 128 };

/// A step of activations, each of which is scale * its signed byte.
struct RoundedStep {
  u32 codes[kByteStep / 4] __attribute__((aligned(16)));
  float scale;
  /// The sum of each half, as rounded.
  float totals[2];
};

struct FloatStep {
  float values[kFloatStep] __attribute__((aligned(16)));
};

/// Neighbouring tokens of the staged order that take the same matrix.
struct Batch {
  i64 matrix;
  i64 first;
  i64 tokens;
};

struct StageCall {
  View x;
  i64 steps;
};

/// What LIVE_ROWS needs of a view.
struct Tokens {
  i64 rows;
  i64 leading;
};

struct ProductCall {
  Weight weight;
  Tokens tokens;
  i64 batches;
  /// The rows of one matrix.
  i64 outputs;
  i32 steps;
  /// Negative if there is none.
  i32 activation;
  i32 dtype;
};

/// A slot is one choice of one token.
struct RouteCall {
  View ids;
  i64 experts;
  i64 batches;
  i64 batch_tokens;
};

/// The rows of an expert's gradient that one item sums.
enum { kGradientRows = 8 };

struct ExpertGradientCall {
  View gradient;
  View x;
  i64 experts;
  i32 dtype;
};

}  // namespace treadle::gpu

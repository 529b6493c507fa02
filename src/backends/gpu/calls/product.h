#pragma once

#include "backends/gpu/calls/weight.h"

namespace treadle::gpu {

/// The tokens of a batch: up to kFewTokens for the matrix-vector kernel, and otherwise those of a tile of kTileRows
/// rows.
enum { kFewTokens = 8, kNarrowTileTokens = 32, kTileTokens = 128, kTileRows = 128 };

/// The weights that one launch takes. They have one type, layout and width.
enum { kMostWeights = 3 };

/// Neighbouring tokens of the staged order that take the same matrix.
struct Batch {
  i64 matrix;
  i64 first;
  i64 tokens;
};

/// What LIVE_ROWS needs of a view.
struct Tokens {
  i64 rows;
  i64 leading;
};

struct ProductCall {
  /// The first. The others differ only in what the arrays below say.
  Weight weight;
  i64 lone_scales[kMostWeights];
  /// The rows of one matrix.
  i64 outputs[kMostWeights];
  Tokens tokens;
  i64 batches;
  i32 steps;
  /// The groups that share a tile's steps. With more than one, they leave partial sums.
  i32 parts;
  /// Whether the second weight has no result of its own, and its sums multiply the first's.
  i32 is_gated;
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

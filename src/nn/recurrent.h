#pragma once

// Layers that mix tokens through a state of fixed size. Each takes x [tokens, width], and answers for the rows that the
// batch keeps past it. Its state is the convolution's latest inputs, and then the recurrence's matrices.

#include <cstdint>

#include "nn/batch.h"
#include "nn/projection.h"
#include "treadle/ops/elementwise.h"

namespace treadle {

/// A causal convolution of each channel by itself, and an activation.
struct ShortConv {
  /// [taps, channels]
  Tensor taps;
  /// [channels], or no tensor.
  Tensor bias;
  Activation activation = Activation::silu;

  Tensor operator()(const Tensor& x, const RecurrentState& state) const;
};

/// Gu and Dao, "Mamba: Projection-Time Sequence Modeling with Selective State Spaces". The state is [taps - 1,
/// channels] and [keys, channels].
struct SelectiveStateSpace {
  std::int64_t layer = 0;
  Projection input;
  Projection gate;
  ShortConv conv;
  /// Gives what `step` takes, and then the paper's B and C.
  Projection selection;
  Projection step;
  /// The paper's A, [keys, channels], and D, [channels].
  Tensor rate;
  Tensor skip;
  Projection output;

  Tensor operator()(const Tensor& x, Batch& batch) const;
};

/// Yang et al., "Gated Delta Networks". The state is [taps - 1, channels] and [heads, keys, values]. Head h has the
/// queries and keys of group h % groups.
struct GatedDeltaNet {
  std::int64_t layer = 0;
  std::int64_t groups = 0;
  /// Gives the queries, the keys and the values.
  Projection input;
  Projection gate;
  /// Both give a number for each head.
  Projection step;
  Projection strength;
  ShortConv conv;
  /// [heads]. Over a step, a head's state decays by exp(step rate).
  Tensor rate;
  /// Over each head.
  RmsNorm norm;
  Projection output;

  Tensor operator()(const Tensor& x, Batch& batch) const;
};

}  // namespace treadle

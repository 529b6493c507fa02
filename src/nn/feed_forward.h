#pragma once

#include "nn/projection.h"
#include "treadle/ops/elementwise.h"

namespace treadle {

struct FeedForward {
  Projection up;
  Projection down;
  Activation activation = Activation::relu;

  Tensor operator()(const Tensor& x) const { return down(activate(up(x), activation)); }
};

/// SwiGLU and its kin.
struct GatedFeedForward {
  Projection gate;
  Projection up;
  Projection down;
  Activation activation = Activation::silu;

  Tensor operator()(const Tensor& x) const {
    // Named, because the order in which arguments are evaluated would otherwise decide the order of the graph.
    const Tensor gates = gate(x);
    const Tensor values = up(x);
    return down(gated(gates, values, activation));
  }
};

}  // namespace treadle

#pragma once

// A sparse mixture of experts: Shazeer et al., "Outrageously Large Neural Networks". The choice of experts is data, so
// one compiled program serves every routing, and a token's result does not depend on the others.

#include <cstdint>

#include "nn/projection.h"
#include "treadle/ops/elementwise.h"

namespace treadle {

/// Where each token goes. Both are [tokens, chosen], best first.
struct Routes {
  /// i32.
  Tensor experts;
  /// How much each of those experts counts.
  Tensor shares;
};

/// Sends each token to the experts with the highest scores. Of equal ones, the first wins.
struct Router {
  Projection scores;
  std::int64_t chosen = 0;
  /// Whether the shares are a softmax over the chosen experts, and so add up to 1, or over all of them.
  bool normalizes = true;

  Routes operator()(const Tensor& x) const;
};

/// Gated feed-forward layers, of which a token runs only those that it is routed to.
struct Experts {
  /// Both [experts, inner, width]. With no `up`, each matrix of `gate` has those rows after its own.
  Tensor gate;
  Tensor up;
  /// [experts, width, inner].
  Tensor down;
  Activation activation = Activation::silu;

  /// For x [tokens, width], the sum of its experts' results, each times its share.
  Tensor operator()(const Tensor& x, const Routes& routes) const;
};

struct SparseFeedForward {
  Router router;
  Experts experts;

  Tensor operator()(const Tensor& x) const { return experts(x, router(x)); }
};

}  // namespace treadle

#include "nn/layers.h"

namespace treadle {

Tensor Linear::operator()(const Tensor& x) const {
  const Tensor product = linear(x, weight);
  return bias ? product + bias : product;
}

Tensor GatedFeedForward::operator()(const Tensor& x) const {
  // Named, because the order in which arguments are evaluated would otherwise decide the order of the graph.
  const Tensor gates = gate(x);
  const Tensor values = up(x);
  return down(gated(gates, values, activation));
}

}  // namespace treadle

#include "nn/experts.h"

#include "treadle/ops/norm.h"
#include "treadle/ops/product.h"
#include "treadle/ops/reduce.h"
#include "treadle/ops/shape.h"

namespace treadle {

Routes Router::operator()(const Tensor& x) const {
  const Sorted best = top_k(normalizes ? scores(x) : softmax(scores(x)), chosen);
  return {best.indices, normalizes ? softmax(best.values) : best.values};
}

Tensor Experts::operator()(const Tensor& x, const Routes& routes) const {
  const std::int64_t inner = down.size(2);
  const Tensor first = expert_linear(x, gate, routes.experts);
  const Tensor gates = slice(first, 2, 0, inner);
  const Tensor values = up ? expert_linear(x, up, routes.experts) : slice(first, 2, inner, 2 * inner);
  const Tensor results = expert_linear(gated(gates, values, activation), down, routes.experts);
  return sum(results * unsqueeze(routes.shares, -1), 1);
}

}  // namespace treadle

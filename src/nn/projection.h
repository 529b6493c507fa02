#pragma once

// Linear and Embedding as a loaded model has them: an adapter may add a term to either.

#include <functional>

#include "treadle/layers.h"
#include "treadle/ops/elementwise.h"

namespace treadle {

/// From a layer's input, what is added to its result. It works row by row.
using AddedTerm = std::function<Tensor(const Tensor&)>;

struct Projection {
  Tensor weight;
  Tensor bias;
  AddedTerm added;

  Tensor operator()(const Tensor& x) const {
    const Tensor y = Linear{weight, bias}(x);
    return added ? y + added(x) : y;
  }
};

struct EmbeddingTable {
  Tensor table;
  AddedTerm added;

  Tensor operator()(const Tensor& ids) const {
    const Tensor rows = Embedding{table}(ids);
    return added ? rows + added(ids) : rows;
  }
};

}  // namespace treadle

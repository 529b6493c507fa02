#pragma once

#include "treadle/tensor.h"

namespace treadle {

class Batch;
class Weights;

/// A language model's function, with its weights. It is immutable, so any number of callers may share one.
class Model {
 public:
  virtual ~Model() = default;

  /// The f32 logits [rows, vocabulary] of the rows that the batch wants.
  virtual Tensor operator()(Batch& batch) const = 0;
};

}  // namespace treadle

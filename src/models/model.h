#pragma once

#include <cstdint>

#include "nn/batch.h"
#include "treadle/error.h"

namespace treadle {

class Weights;

/// A model's function, with its weights. It is immutable, so any number of callers may share one.
class Model {
 public:
  virtual ~Model() = default;

  /// f32 [rows, width], after the final norm, for the rows that the batch keeps past the last layer.
  virtual Tensor hidden_states(Batch& batch) const = 0;

  /// The head: from hidden states to f32 [rows, vocabulary].
  virtual Tensor logits(const Tensor& /*hidden*/) const { throw UnsupportedError("this model predicts no tokens"); }

  // An encoder-decoder has these two as well, and hidden_states() is its decoder.

  /// f32 [tokens, width] for a PackedBatch of sources, all of whose layers are of StateKind::none.
  virtual Tensor encode(Batch& /*sources*/) const { throw UnsupportedError("this model encodes no source"); }

  /// What a decoder layer's cross-attention sees of encode()'s result, which is given on that layer's device.
  virtual KeysAndValues project_source(std::int64_t /*layer*/, const Tensor& /*encoded*/) const {
    throw UnsupportedError("this model attends to no source");
  }
};

}  // namespace treadle

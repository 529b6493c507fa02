#pragma once

// Losses. They are f32, whatever float type they are computed from.

#include <cstdint>

#include "treadle/tensor.h"

namespace treadle {

/// What becomes of the tokens' losses.
enum class LossReduction : std::uint8_t {
  mean,  ///< their mean, of rank 0: NaN if no token counts
  sum,   ///< their sum, of rank 0
  none,  ///< one for each token
};

struct CrossEntropyOptions {
  LossReduction reduction = LossReduction::mean;
  /// A token with this integer target has no loss and no gradient, and does not count towards the mean.
  std::int64_t ignored_index = -100;
};

/// The cross-entropy of each token's float `logits` [..., classes] against its target.
/// - For i32 or i64 `targets` [...], that is -log_softmax(logits)[target]. Only the gradient takes as much memory as
///   the logits. A target that is neither ignored nor in [0, classes) throws IndexError.
/// - Float `targets` [..., classes] are probabilities, and it is -sum(targets * log_softmax(logits), -1).
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options = {});

}  // namespace treadle

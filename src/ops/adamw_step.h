#pragma once

#include "core/op.h"

namespace treadle::ops {

/// One step of AdamW, in place. The parameter and its gradient are floats of one shape, and the moments are f32 of that
/// shape. The learning rate and the count of steps, this one included, are f32 [] so that a program can be replayed.
struct AdamWStep {
  static constexpr std::string_view kName = "adamw_step";
  enum Input : std::uint8_t { kParameter, kMean, kMeanSquare, kGradient, kLearningRate, kSteps };

  double beta1;
  double beta2;
  double epsilon;
  double weight_decay;

  /// The results are the first three inputs.
  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops

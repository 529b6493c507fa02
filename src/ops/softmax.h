#pragma once

#include <vector>

#include "core/op.h"

namespace treadle::ops {

/// (x), along its last axis
struct Softmax {
  static constexpr std::string_view kName = "softmax";
  bool logarithm;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// (the result of a Softmax, its gradient) -> the gradient of x
struct SoftmaxBackward {
  static constexpr std::string_view kName = "softmax_backward";
  bool logarithm;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

/// For references: log_softmax of one row.
std::vector<double> log_probabilities(std::vector<double> logits);

}  // namespace treadle::ops

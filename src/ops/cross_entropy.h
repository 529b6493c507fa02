#pragma once

#include <cstdint>

#include "core/op.h"

namespace treadle::ops {

/// (logits [..., classes], integer targets [...]) -> (f32 losses [...], an i8 mask [...] of the tokens that count)
struct CrossEntropy {
  static constexpr std::string_view kName = "cross_entropy";
  std::int64_t ignored_index;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// (logits, targets, the losses' gradient [..., 1]) -> the gradient of the logits
struct CrossEntropyBackward {
  static constexpr std::string_view kName = "cross_entropy_backward";
  std::int64_t ignored_index;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops

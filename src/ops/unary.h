#pragma once

#include "core/op.h"
#include "ops/elementwise_kinds.h"

namespace treadle::ops {

/// (x), a float.
struct Unary {
  static constexpr std::string_view kName = "unary";
  UnaryFunction function;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// (x, gradient) -> gradient * slope(x), for the functions whose gradient is more than one other op.
struct UnaryBackward {
  static constexpr std::string_view kName = "unary_backward";
  UnaryFunction function;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops

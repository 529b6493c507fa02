#pragma once

#include "core/op.h"

namespace treadle::ops {

/// (x [tokens, k, in], experts [..., out, in], ids [tokens, k]). An id counts the outer axes in row-major order.
struct ExpertLinear {
  static constexpr std::string_view kName = "expert_linear";

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// (the result's gradient, experts, ids) to the gradient of x, or (the result's gradient, x, ids) to that of the
/// experts.
struct ExpertLinearBackward {
  static constexpr std::string_view kName = "expert_linear_backward";
  bool for_experts;
  DType dtype;
  Shape shape;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

/// linear() for a weight that has outer axes.
Tensor batched_linear(const Tensor& x, const Tensor& weight);

}  // namespace treadle::ops

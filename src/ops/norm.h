#pragma once

#include "core/op.h"
#include "ops/norm_kind.h"

namespace treadle::ops {

/// (x)
struct Norm {
  static constexpr std::string_view kName = "norm";
  NormKind kind;
  float epsilon;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// (x, the gradient of its norm) -> the gradient of x
struct NormBackward {
  static constexpr std::string_view kName = "norm_backward";
  Norm norm;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops

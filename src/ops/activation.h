#pragma once

#include "core/op.h"
#include "treadle/ops/elementwise.h"

namespace treadle::ops {

/// As the enumerator is spelt. Throws ValueError if it is none.
std::string_view activation_name(Activation activation);

/// (x)
struct Activate {
  static constexpr std::string_view kName = "activate";
  Activation activation;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// (gate, up)
struct Gated {
  static constexpr std::string_view kName = "gated";
  Activation activation;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// (x, gradient) -> the gradient of Activate's x, or (gate, gradient, up) -> those of Gated's gate and up.
struct ActivateBackward {
  static constexpr std::string_view kName = "activate_backward";
  Activation activation;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops

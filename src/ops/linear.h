#pragma once

#include "core/op.h"

namespace treadle::ops {

/// (x, weight)
struct Linear {
  static constexpr std::string_view kName = "linear";

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// Checks the types of x [..., in] and weight [..., out, in], and that they agree on `in`.
void require_linear_operands(std::string_view op, const Layout& x, const Layout& weight);

}  // namespace treadle::ops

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

}  // namespace treadle::ops

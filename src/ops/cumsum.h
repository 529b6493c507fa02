#pragma once

#include "core/op.h"

namespace treadle::ops {

/// (x), along its last axis
struct Cumsum {
  static constexpr std::string_view kName = "cumsum";
  /// Whether the sums run from the end, as they do for the gradient.
  bool reversed;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops

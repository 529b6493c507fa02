#pragma once

#include "core/op.h"

namespace treadle::ops {

/// (source, indices), related as ops/indexed.h says. The result is the picked side.
struct Gather {
  static constexpr std::string_view kName = "gather";
  /// The public call, for errors.
  std::string_view caller;
  /// Counted from 0.
  int axis;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops

#pragma once

#include "ops/windows.h"

namespace treadle::ops {

/// (image)
struct MaxPool {
  static constexpr std::string_view kName = "max_pool2d";
  Windows windows;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// (image, the result's gradient). It finds the largest pixels again, so that no indices are kept.
struct MaxPoolBackward {
  static constexpr std::string_view kName = "max_pool2d_backward";
  Windows windows;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops

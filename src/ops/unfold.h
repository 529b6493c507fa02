#pragma once

#include "ops/windows.h"

namespace treadle::ops {

/// (image), or (columns) if it `folds`.
struct Unfold {
  static constexpr std::string_view kName = "unfold";
  Windows windows;
  bool folds;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops

#pragma once

#include "core/op.h"

namespace treadle::ops {

/// (table [rows, width], indices [...]) or (table [outer..., rows, width], indices [outer..., n])
struct TakeRows {
  static constexpr std::string_view kName = "take_rows";

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops

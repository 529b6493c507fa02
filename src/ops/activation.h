#pragma once

#include "core/op.h"
#include "treadle/ops/elementwise.h"

namespace treadle::ops {

/// (x)
struct Activate {
  static constexpr std::string_view kName = "activate";
  Activation activation;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

/// (gate, up)
struct Gated {
  static constexpr std::string_view kName = "gated";
  Activation activation;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

}  // namespace treadle::ops

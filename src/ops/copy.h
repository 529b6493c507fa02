#pragma once

#include "core/op.h"

namespace treadle::ops {

/// (source, destination) of one shape, which do not overlap. If one is packed, the other is dense and of the same type.
struct Copy {
  static constexpr std::string_view kName = "copy";

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const { return {call.gradient()}; }
};

}  // namespace treadle::ops

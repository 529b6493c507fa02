#pragma once

#include "core/op.h"
#include "ops/elementwise_kinds.h"

namespace treadle::ops {

/// (a, b) of one type and shape, or (a) with the number as b.
struct Compare {
  static constexpr std::string_view kName = "compare";
  Comparison comparison;
  double number = 0;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
};

/// (mask, a, b) of one shape, or (mask, x) with the number as the other choice.
struct Where {
  static constexpr std::string_view kName = "where";
  double number = 0;
  bool number_first = false;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops

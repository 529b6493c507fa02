#pragma once

#include "core/op.h"
#include "ops/elementwise_kinds.h"

namespace treadle::ops {

/// (a, b), floats or integers of one type and shape.
struct Binary {
  static constexpr std::string_view kName = "binary";
  Arithmetic arithmetic;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// (x), with a number as the other operand.
struct BinaryWithNumber {
  static constexpr std::string_view kName = "binary_with_number";
  Arithmetic arithmetic;
  double number;
  /// Only to subtract or divide.
  bool number_first = false;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops

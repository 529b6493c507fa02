#pragma once

#include "core/op.h"

namespace treadle::ops {

/// (a, b), with the same outer axes. `a` is a float. `b` has any type that a weight has, and may be packed: it is
/// decoded piece by piece, and nothing is rounded to 8 bits.
struct Matmul {
  static constexpr std::string_view kName = "matmul";
  DType result;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// `x` [..., width] as [rows, width].
Tensor as_rows(const Tensor& x);

}  // namespace treadle::ops

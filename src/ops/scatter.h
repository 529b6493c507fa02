#pragma once

#include "core/op.h"

namespace treadle::ops {

/// (destination, indices, values), related as ops/indexed.h says, where the values are the picked side. The destination
/// is written in place and overlaps neither of the others. Values that replace have its type. Values that are added are
/// floats, as it is, and both are f32 unless the indices stand for whole rows.
struct Scatter {
  static constexpr std::string_view kName = "scatter";
  /// The public call, for errors.
  std::string_view caller;
  /// Counted from 0.
  int axis;
  bool adds;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

/// The gradient of a lookup in a tensor like `source`: zeros, with `values` added at the indices.
Tensor sum_by_index(const Layout& source, int axis, const Tensor& indices, const Tensor& values);

}  // namespace treadle::ops

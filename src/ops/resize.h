#pragma once

#include <vector>

#include "ops/windows.h"

namespace treadle::ops {

/// Along one axis, index `to` of the result gets `weight` times index `from` of the input.
struct Share {
  std::int64_t to;
  std::int64_t from;
  double weight;
};

/// (image). Each axis is interpolated on its own.
struct Resize {
  static constexpr std::string_view kName = "resize";
  Interpolation interpolation;
  /// Of the result.
  std::int64_t height;
  std::int64_t width;
  /// Whether this is the transpose of resizing the result to the input.
  bool transposed;

  /// Those that are not zero, for an axis of these sizes in the input and the result.
  std::vector<Share> shares(std::int64_t from, std::int64_t to) const;

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops

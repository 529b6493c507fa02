#pragma once

#include "ops/windows.h"

namespace treadle::ops {

/// A convolution ties three tensors together: an image [batch, in, size, size], a weight
/// [out, in / groups, kernel, kernel] and features [batch, out, places, places]. This op takes two, in that order, and
/// gives the derivative for the third of the sum of all their products. So it is the convolution, its transpose, and
/// every gradient of both.
struct Convolution {
  static constexpr std::string_view kName = "convolution";
  enum class Part : std::uint8_t { image, weight, features };

  Part wanted;
  Windows windows;
  std::int64_t batch;
  std::int64_t groups;
  /// The channels of one group, in the image and in the features.
  std::int64_t inputs_each;
  std::int64_t outputs_each;

  Shape shape(Part part) const;

  /// What input 0 or 1 is.
  Part given(int input) const { return static_cast<Part>(input < static_cast<int>(wanted) ? input : input + 1); }

  Signature infer(Layouts inputs) const;
  void reference(HostViews inputs, HostViews outputs) const;
  Gradients gradient(const GradientCall& call) const;
};

}  // namespace treadle::ops

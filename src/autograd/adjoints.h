#pragma once

#include <memory>
#include <unordered_map>

#include "core/buffer.h"
#include "treadle/tensor.h"

namespace treadle {

/// The gradients that a reverse sweep has gathered so far. There is one for each buffer, with an element for each of
/// its own, so a view's gradient is the same view of that, and views need no rules.
class Adjoints {
 public:
  /// Adds `gradient`, which has the shape of `value`, summed over the axes along which that is broadcast.
  void add(const Tensor& value, Tensor gradient);

  /// The gradient of `value`, or no tensor if nothing has reached its buffer. A later add() may change it.
  Tensor read(const Tensor& value);

  /// The same for a value that an op wrote. What its elements held before gets none of this gradient.
  Tensor take(const Tensor& value);

 private:
  struct Adjoint {
    /// Of any shape and strides; its row-major order is the order of the buffer.
    Tensor elements;
    /// Whether it is contiguous and nobody else's, so that parts of it can be written.
    bool owned = false;
  };

  /// The writable part of its buffer's gradient that belongs to `value`.
  Tensor part(const Tensor& value);

  std::unordered_map<std::shared_ptr<Buffer>, Adjoint> adjoints_;
};

}  // namespace treadle

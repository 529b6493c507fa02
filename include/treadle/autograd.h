#pragma once

#include <memory>
#include <span>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

class Recorder;

/// Records what its thread computes from some float tensors, to differentiate it in reverse:
///
///     Tape tape({weight, bias});
///     const Tensor loss = mean(square(linear(x, weight) + bias - y));
///     const std::vector<Tensor> gradients = tape.gradients(loss);
///
/// It works alike inside a function that is being compiled. All other tensors, quantised weights included, are
/// constants, and so are integer results. Views and writes in place are followed. A tape belongs to one thread, and
/// holds on to the values that it has seen.
class Tape {
 public:
  /// Throws TypeError for a parameter that is no float, and ValueError for one that is broadcast.
  explicit Tape(std::vector<Tensor> parameters);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  /// The gradient of `loss`, which has one element, for each parameter as it was when the tape began. Each is a new
  /// contiguous tensor of its parameter's shape and type. This uses up the tape.
  /// Throws UnsupportedError, naming the op, if one on the way has no gradient. Throws ValueError if the loss depends
  /// on no parameter, or if a value that a gradient needs has been written to.
  std::vector<Tensor> gradients(const Tensor& loss);

  /// The same for the sum of each of `results` times its entry of `result_gradients`, which has its shape.
  std::vector<Tensor> gradients(std::span<const Tensor> results, std::span<const Tensor> result_gradients);

 private:
  std::vector<Tensor> parameters_;
  std::unique_ptr<Recorder> recorder_;
};

/// The value of `x` as a constant, through which no gradient flows.
Tensor detach(const Tensor& x);

}  // namespace treadle

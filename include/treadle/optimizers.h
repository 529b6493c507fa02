#pragma once

// Optimisers update float parameters in place, by PyTorch's formulas. All their state lies in f32 tensors on the
// parameters' device, so step() can be compiled: make the optimiser first, and call it inside the function.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "treadle/tensor.h"

namespace treadle {

/// What the optimisers have in common.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  /// Takes a float gradient for each parameter, in order and of its shape. If one does not fit, nothing is changed.
  void step(std::span<const Tensor> gradients);

  /// Holds from the next step on, in compiled programs too. Throws ValueError if it is negative or not finite.
  void set_learning_rate(double rate);

  /// The tensors that carry over from step to step, by name. Save them, and copy() into them to resume.
  const std::map<std::string, Tensor>& state() const { return state_; }

 protected:
  /// Throws TypeError or ValueError unless the parameters are distinct, writable floats.
  Optimizer(std::vector<Tensor> parameters, double learning_rate);

  const std::vector<Tensor>& parameters() const { return parameters_; }

  /// f32 [].
  const Tensor& learning_rate() const { return learning_rate_; }

  /// A new part of the state, which starts as zeros.
  Tensor add_state(const std::string& name, const Shape& shape);

 private:
  virtual void update(std::span<const Tensor> gradients) = 0;

  std::vector<Tensor> parameters_;
  Tensor learning_rate_;
  std::map<std::string, Tensor> state_;
};

/// None may be negative.
struct SgdOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
};

/// velocity = momentum * velocity + gradient + weight_decay * x, then x -= learning_rate * velocity.
class Sgd final : public Optimizer {
 public:
  explicit Sgd(std::vector<Tensor> parameters, const SgdOptions& options = {});

 private:
  void update(std::span<const Tensor> gradients) override;

  SgdOptions options_;
  std::vector<Tensor> velocities_;
};

/// None may be negative, and the betas must be below 1.
struct AdamWOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;
};

/// x -= learning_rate * (weight_decay * x + m / (sqrt(v) + epsilon)), where m and v are the running means of the
/// gradient and of its square, corrected for having started at zero.
class AdamW final : public Optimizer {
 public:
  explicit AdamW(std::vector<Tensor> parameters, const AdamWOptions& options = {});

 private:
  void update(std::span<const Tensor> gradients) override;

  AdamWOptions options_;
  Tensor steps_;
  std::vector<Tensor> means_;
  std::vector<Tensor> mean_squares_;
};

/// The gradients, scaled down together if need be so that the L2 norm of all their elements is at most `limit`.
std::vector<Tensor> clip_by_norm(std::span<const Tensor> gradients, double limit);

}  // namespace treadle

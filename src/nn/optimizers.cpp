#include "treadle/optimizers.h"

#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "core/apply.h"
#include "core/graph.h"
#include "core/tensor_data.h"
#include "ops/adamw_step.h"
#include "ops/checks.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/reduce.h"

namespace treadle {
namespace {

void require_setting(std::string_view name, double value, double limit = std::numeric_limits<double>::infinity()) {
  if (!(value >= 0 && value < limit)) fail<ValueError>("optimizer: {} is {}, outside [0, {})", name, value, limit);
}

}  // namespace

Optimizer::Optimizer(std::vector<Tensor> parameters, double learning_rate) : parameters_(std::move(parameters)) {
  if (Trace::current() != nullptr) {
    fail<ValueError>("optimizer: make it outside the compiled function, or its state would start afresh in each run");
  }
  if (parameters_.empty()) fail<ValueError>("optimizer: there are no parameters");
  std::set<std::pair<const Buffer*, std::int64_t>> starts;
  for (const Tensor& parameter : parameters_) {
    const TensorData& data = parameter.data();
    ops::require_float("optimizer", "a parameter", data.layout);
    require_writable("optimizer", parameter);
    if (data.device != &parameters_.front().device())
      fail<DeviceError>("optimizer: the parameters are on several devices");
    if (parameter.count() > 0 && !starts.emplace(data.buffer.get(), data.offset).second) {
      fail<ValueError>("optimizer: the parameter {} is listed twice", to_string(parameter));
    }
  }
  learning_rate_ = empty({}, DType::f32, parameters_.front().device());
  set_learning_rate(learning_rate);
}

void Optimizer::step(std::span<const Tensor> gradients) {
  if (gradients.size() != parameters_.size()) {
    fail<ValueError>("optimizer: it has {} parameters, but was given {} gradients", parameters_.size(),
                     gradients.size());
  }
  std::vector<Tensor> readable;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const Tensor& gradient = gradients[i];
    const std::string role = fmt::format("gradient {}", i);
    ops::require_float("optimizer", role, gradient.data().layout);
    ops::require_shape("optimizer", role, gradient.data().layout, parameters_[i].shape());
    if (&gradient.device() != &parameters_[i].device()) fail<DeviceError>("optimizer: {} is on another device", role);
    const bool needs_copy = gradient.is_packed() || overlap(gradient, parameters_[i]);
    readable.push_back(needs_copy ? clone(gradient) : gradient);
  }
  update(readable);
}

void Optimizer::set_learning_rate(double rate) {
  require_setting("the learning rate", rate);
  copy(full_like(learning_rate_, rate), learning_rate_);
}

Tensor Optimizer::add_state(const std::string& name, const Shape& shape) {
  return state_[name] = zeros(shape, DType::f32, learning_rate_.device());
}

Sgd::Sgd(std::vector<Tensor> parameters, const SgdOptions& options)
    : Optimizer(std::move(parameters), options.learning_rate), options_(options) {
  require_setting("the momentum", options.momentum);
  require_setting("the weight decay", options.weight_decay);
  if (options.momentum == 0) return;
  for (const Tensor& parameter : this->parameters()) {
    velocities_.push_back(add_state(fmt::format("velocity.{}", velocities_.size()), parameter.shape()));
  }
}

void Sgd::update(std::span<const Tensor> gradients) {
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const Tensor x = cast(parameters()[i], DType::f32);
    Tensor velocity = cast(gradients[i], DType::f32);
    if (options_.weight_decay != 0) velocity = velocity + x * options_.weight_decay;
    if (options_.momentum != 0) velocity = copy(velocities_[i] * options_.momentum + velocity, velocities_[i]);
    copy(x - velocity * learning_rate(), parameters()[i]);
  }
}

AdamW::AdamW(std::vector<Tensor> parameters, const AdamWOptions& options)
    : Optimizer(std::move(parameters), options.learning_rate), options_(options), steps_(add_state("steps", {})) {
  require_setting("beta1", options.beta1, 1);
  require_setting("beta2", options.beta2, 1);
  require_setting("epsilon", options.epsilon);
  require_setting("the weight decay", options.weight_decay);
  for (const Tensor& parameter : this->parameters()) {
    means_.push_back(add_state(fmt::format("mean.{}", means_.size()), parameter.shape()));
    mean_squares_.push_back(add_state(fmt::format("mean_square.{}", mean_squares_.size()), parameter.shape()));
  }
}

void AdamW::update(std::span<const Tensor> gradients) {
  // An f32 stops counting at 2^24, long after the corrections have ceased to matter.
  copy(steps_ + 1, steps_);
  const Op op = ops::AdamWStep{options_.beta1, options_.beta2, options_.epsilon, options_.weight_decay};
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    apply_all(op, {parameters()[i], means_[i], mean_squares_[i], gradients[i], learning_rate(), steps_});
  }
}

std::vector<Tensor> clip_by_norm(std::span<const Tensor> gradients, double limit) {
  if (!(limit > 0) || !std::isfinite(limit))
    fail<ValueError>("clip_by_norm: the limit is {}, not a positive number", limit);
  if (gradients.empty()) return {};
  Tensor squares = zeros({}, DType::f32, gradients.front().device());
  for (const Tensor& gradient : gradients) {
    ops::require_float("clip_by_norm", "a gradient", gradient.data().layout);
    squares = squares + sum(square(cast(gradient, DType::f32)));
  }
  const Tensor factor = clamp(limit / sqrt(squares), 0, 1);
  std::vector<Tensor> clipped;
  for (const Tensor& gradient : gradients)
    clipped.push_back(cast(cast(gradient, DType::f32) * factor, gradient.dtype()));
  return clipped;
}

}  // namespace treadle

#include "ops/cross_entropy.h"

#include <cmath>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "ops/lines.h"
#include "ops/softmax.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"
#include "treadle/ops/loss.h"
#include "treadle/ops/norm.h"
#include "treadle/ops/reduce.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {
namespace {

constexpr std::string_view kOp = CrossEntropy::kName;

void require_logits(const Layout& logits) {
  require_float(kOp, "the tensor of logits", logits);
  require_least_rank(kOp, "the logits", logits, 1);
}

void require_targets(const Layout& logits, const Layout& targets, const Shape& wanted) {
  if (targets.shape == wanted) return;
  fail<ShapeError>("{}: logits {} need {} targets {}, not {}", kOp, to_string(logits.shape), name(targets.dtype),
                   to_string(wanted), to_string(targets.shape));
}

void require_labelled(Layouts inputs) {
  require_logits(inputs[0]);
  require_indices(kOp, "the targets", inputs[1]);
  require_targets(inputs[0], inputs[1], outer_axes(inputs[0].shape, 1));
}

/// Each token's class, or -1 if it is ignored.
std::vector<std::int64_t> classes_of(HostViews inputs, std::int64_t ignored_index) {
  std::vector<std::int64_t> classes;
  for (const double target : inputs[1].read_all()) {
    const bool ignored = target == static_cast<double>(ignored_index);
    if (!ignored && (target < 0 || target >= static_cast<double>(inputs[0].width()))) {
      fail<IndexError>("{}: target {} is outside [0, {})", kOp, target, inputs[0].width());
    }
    classes.push_back(ignored ? -1 : static_cast<std::int64_t>(target));
  }
  return classes;
}

Tensor losses_against_probabilities(const Tensor& logits, const Tensor& targets) {
  require_logits(logits.data().layout);
  require_targets(logits.data().layout, targets.data().layout, logits.shape());
  return -sum(cast(targets, DType::f32) * log_softmax(cast(logits, DType::f32)), -1);
}

}  // namespace

Signature CrossEntropy::infer(Layouts inputs) const {
  require_labelled(inputs);
  const Shape& tokens = inputs[1].shape;
  return row_by_row({Result::fresh(DType::f32, tokens), Result::fresh(DType::i8, tokens)}, inputs[0], 2);
}

void CrossEntropy::reference(HostViews inputs, HostViews outputs) const {
  std::vector<double> losses;
  std::vector<double> counted;
  std::int64_t row = 0;
  for (const std::int64_t target : classes_of(inputs, ignored_index)) {
    losses.push_back(target < 0 ? 0 : -log_probabilities(inputs[0].read(row))[target]);
    counted.push_back(target < 0 ? 0 : 1);
    ++row;
  }
  write_in_order(outputs[0], losses);
  write_in_order(outputs[1], counted);
}

Gradients CrossEntropy::gradient(const GradientCall& call) const {
  Shape column = call.layout(0).shape;
  column[-1] = 1;
  return {apply(CrossEntropyBackward{ignored_index}, {call.input(0), call.input(1), reshape(call.gradient(), column)})};
}

Signature CrossEntropyBackward::infer(Layouts inputs) const {
  require_labelled(inputs);
  return {{Result::fresh(inputs[0].dtype, inputs[0].shape)}};
}

void CrossEntropyBackward::reference(HostViews inputs, HostViews outputs) const {
  const std::vector<std::int64_t> classes = classes_of(inputs, ignored_index);
  for (std::int64_t row = 0; row < std::ssize(classes); ++row) {
    const double arrived = inputs[2].read(row)[0];
    std::vector<double> gradient = log_probabilities(inputs[0].read(row));
    for (std::int64_t i = 0; i < std::ssize(gradient); ++i) {
      gradient[i] = classes[row] < 0 ? 0 : arrived * (std::exp(gradient[i]) - (i == classes[row] ? 1 : 0));
    }
    outputs[0].write(row, gradient);
  }
}

}  // namespace ops

Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  const LossReduction reduction = options.reduction;
  if (reduction > LossReduction::none) {
    fail<ValueError>("cross_entropy: there is no reduction {}", static_cast<int>(reduction));
  }
  const std::vector<Tensor> results = is_float(targets.dtype())
                                          ? std::vector{ops::losses_against_probabilities(logits, targets)}
                                          : apply_all(ops::CrossEntropy{options.ignored_index}, {logits, targets});
  const Tensor& losses = results[0];
  if (reduction == LossReduction::none) return losses;
  if (reduction == LossReduction::sum) return sum(losses);
  return is_float(targets.dtype()) ? mean(losses) : sum(losses) / cast(sum(results[1]), DType::f32);
}

}  // namespace treadle

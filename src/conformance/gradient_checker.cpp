#include "conformance/gradient_checker.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>

#include "base/fail.h"
#include "compile/trace.h"
#include "conformance/differences.h"
#include "conformance/elements.h"
#include "conformance/gradient_tolerance.h"
#include "conformance/inputs.h"
#include "conformance/operands.h"
#include "core/recorder.h"
#include "core/tensor_data.h"
#include "treadle/autograd.h"

namespace treadle::conformance {
namespace {

using Values = std::vector<double>;

bool all_finite(const Values& values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

/// A tape takes no broadcast parameter. So this cuts each such operand down to its distinct elements, and returns the
/// function that repeats them itself.
TensorFunction without_repeats(const TensorFunction& function, Operands& operands) {
  std::vector<Shape> shapes;
  for (Operand& operand : operands) {
    Tensor& x = operand.tensor;
    shapes.push_back(x.shape());
    for (int axis = 0; axis < x.rank() && x.dtype() == DType::f32 && !operand.packed; ++axis) {
      if (x.size(axis) > 1 && x.strides()[axis] == 0) x = slice(x, axis, 0, 1);
    }
  }
  return [function, shapes](std::span<const Tensor> distinct) {
    std::vector<Tensor> inputs(distinct.begin(), distinct.end());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].shape() != shapes[i]) inputs[i] = broadcast_to(inputs[i], shapes[i]);
    }
    return function(inputs);
  };
}

/// One draw of a case, and what has been found out about its operands.
class Examination {
 public:
  Examination(const Case& test_case, std::uint64_t seed)
      : drawn_(draw_operands(test_case, seed)),
        operands_(drawn_),
        function_(without_repeats(test_case.function, operands_)),
        random_(seed, "gradient of " + test_case.label()) {}

  Outcome run(Device& guarded, Device& bare) {
    const auto is_f32 = [](const Operand& operand) { return operand.tensor.dtype() == DType::f32; };
    if (std::ranges::none_of(operands_, is_f32)) return {Status::unsupported, "it has no f32 operand"};
    results_ = f32_results(function_(place(operands_, reference())));
    if (results_.empty()) return {Status::unsupported, "it has no f32 result"};
    centre_ = elements_of(results_);

    for (std::size_t index = 0; index < operands_.size(); ++index) {
      if (is_f32(operands_[index])) check_alone(index, guarded);
    }
    check_together(bare);
    // That a gradient is zero counts only if it is all there is to know.
    const auto moves = [](const Compared& operand) { return !operand.found.flat; };
    if (std::ranges::any_of(compared_, moves) || (!compared_.empty() && left_out_.empty())) {
      return {Status::ok, left_out_, tolerance_used_};
    }
    return {Status::unsupported, left_out_.empty() ? "no f32 result is computed from an f32 operand" : left_out_};
  }

  const std::string& stage() const { return stage_; }

 private:
  struct Compared {
    std::size_t index;
    Differences found;
    double roundoff;
  };

  void check_alone(std::size_t index, Device& device) {
    stage_ = fmt::format("operand {}, eager", index);
    const std::optional<std::vector<bool>> frozen = singular_elements(index, device);
    if (!frozen) return;
    if (operands_[index].tensor.count() == 0 || centre_.empty()) return leave_out(index, "there are no elements");
    std::optional<Differences> found = differences(function_, operands_, index, *frozen, centre_, random_);
    if (!found) return leave_out(index, "kinks or rounding spoil the differences at every size of step");
    // The tape sums over the repeats out of sight, so nothing gives the scale of that sum's rounding.
    if (found->flat && drawn_[index].tensor.count() > operands_[index].tensor.count()) {
      return leave_out(index, "it is broadcast and moves no result, so its repeats may only cancel");
    }

    const Values weights = draw_weights(found->doubt);
    const std::vector<Tensor> inputs = inputs_on(device, weights);
    const double roundoff = gradient_roundoff(trace(backward_for({index}), inputs));
    const std::vector<Tensor> gradients = backward_for({index})(inputs);
    const Values gradient = gradients.empty() ? Values(found->step.size()) : values_of(gradients[0]);
    compare(gradient, weights, *found, roundoff);
    if (gradients.empty()) return;

    const auto is_zero = [](double value) { return value == 0; };
    if (std::ranges::all_of(found->step, is_zero) || std::ranges::all_of(weights, is_zero)) {
      leave_out(index, "every element is singular, not finite, or too large for a step");
    } else if (found->flat && std::ranges::any_of(gradient, [](double value) { return std::abs(value) > 0; })) {
      leave_out(index, "the change is lost in the rounding of the results");
    } else {
      compared_.push_back({index, std::move(*found), roundoff});
    }
  }

  void check_together(Device& device) {
    std::vector<std::size_t> indices;
    for (const Compared& operand : compared_) indices.push_back(operand.index);
    std::optional<Program> program;
    for (std::size_t i = 0; i < compared_.size(); ++i) {
      stage_ = fmt::format("operand {}, compiled with the others", indices[i]);
      const Values weights = draw_weights(compared_[i].found.doubt);
      const std::vector<Tensor> inputs = inputs_on(device, weights);
      if (!program) program.emplace(backward_for(indices), inputs, CompileOptions{.fallback = nullptr});
      const Values gradient = values_of(program->run(inputs).at(i));
      compare(gradient, weights, compared_[i].found, compared_[i].roundoff);
    }
  }

  /// Where a first gradient is not finite. That needs an excuse: a result that is not finite either, or a pole, where
  /// a result over the element overflows. Gives nothing if the tape refuses the operand.
  std::optional<std::vector<bool>> singular_elements(std::size_t index, Device& device) {
    const std::vector<Tensor> inputs = inputs_on(device, draw_weights(centre_));
    const Versions versions = versions_of(inputs);
    std::vector<Tensor> gradients;
    try {
      gradients = backward_for({index})(inputs);
    } catch (const UnsupportedError& error) {
      leave_out(index, error.what());
      return std::nullopt;
    } catch (const ValueError& error) {
      // A case that writes in place may destroy what a gradient needs, which the tape rightly refuses.
      if (versions_of(inputs) == versions) throw;
      leave_out(index, error.what());
      return std::nullopt;
    }
    const Values x = values_of(operands_[index].tensor);
    const Values gradient = gradients.empty() ? Values(x.size()) : values_of(gradients[0]);
    const bool excused = !all_finite(centre_);
    double largest = 0;
    for (const double result : centre_) largest = std::max(largest, std::abs(result));
    std::vector<bool> singular(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      const bool is_pole = std::isinf(gradient[i]) && std::abs(x[i]) * 0x1p120 <= largest;
      // Under other weights, one that is nearly infinite could overflow.
      singular[i] = !(std::abs(gradient[i]) < 0x1p120);
      if (!std::isfinite(gradient[i]) && !is_pole && !excused && std::isfinite(x[i])) {
        fail<ValueError>("element {} of the gradient is {}, but all results are finite", i, gradient[i]);
      }
    }
    return singular;
  }

  /// One for each element of the results, which is 0 where `usable` is not finite.
  Values draw_weights(const Values& usable) {
    Values weights(usable.size());
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const auto size = static_cast<float>(random_.uniform(0.5, 1.5));
      if (std::isfinite(usable[i])) weights[i] = random_.one_in(2) ? size : -size;
    }
    return weights;
  }

  /// The operands, then the weights of each result.
  std::vector<Tensor> inputs_on(Device& device, const Values& weights) const {
    Operands all = operands_;
    const std::vector<float> narrow(weights.begin(), weights.end());
    std::size_t start = 0;
    for (const Tensor& result : results_) {
      all.emplace_back(encoded(std::span(narrow).subspan(start, result.count()), result.shape(), DType::f32));
      start += result.count();
    }
    return place(all, device);
  }

  /// Takes inputs_on(), and gives the gradients of some operands; or none, if no result is computed from them.
  TensorFunction backward_for(const std::vector<std::size_t>& indices) const {
    return [this, indices](std::span<const Tensor> inputs) {
      std::vector<Tensor> parameters;
      for (const std::size_t index : indices) parameters.push_back(inputs[index]);
      Tape tape(parameters);
      const std::vector<Tensor> results = f32_results(function_(inputs.first(operands_.size())));
      if (std::ranges::none_of(results, Recorder::is_followed)) return std::vector<Tensor>();
      return tape.gradients(results, inputs.subspan(operands_.size()));
    };
  }

  void compare(const Values& gradient, const Values& weights, const Differences& found, double roundoff) {
    tolerance_used_ = std::max(tolerance_used_, compare_with_differences(gradient, weights, found, roundoff));
  }

  void leave_out(std::size_t index, std::string_view reason) {
    left_out_ += fmt::format("{}operand {} is left out: {}", left_out_.empty() ? "" : "; ", index, reason);
  }

  Operands drawn_;
  /// The same without their repeats.
  Operands operands_;
  TensorFunction function_;
  Random random_;
  /// The f32 results on the reference, and their elements.
  std::vector<Tensor> results_;
  Values centre_;

  std::vector<Compared> compared_;
  std::string left_out_;
  double tolerance_used_ = 0;
  /// Empty until an operand is examined.
  std::string stage_;
};

}  // namespace

Outcome GradientChecker::check(const Case& test_case, std::uint64_t seed) {
  Examination examination(test_case, seed);
  try {
    return examination.run(guarded_, *device_);
  } catch (const std::exception& error) {
    if (examination.stage().empty()) throw;
    return {Status::fail, fmt::format("{}: {}", examination.stage(), error.what())};
  }
}

}  // namespace treadle::conformance

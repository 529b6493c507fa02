#include "ops/adamw_step.h"

#include <cmath>
#include <vector>

#include "backends/cpu/isa/training.h"
#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {
namespace {

using In = ops::AdamWStep::Input;

class AdamWStep final : public CpuKernel {
 public:
  AdamWStep(const Context& context, const NodeSpec& spec) : CpuKernel(context), op_(*spec.op.as<ops::AdamWStep>()) {
    std::vector<Layout> layouts(spec.inputs.begin(), spec.inputs.begin() + In::kLearningRate);
    merge_last_axes(layouts, false);
    for (const Layout& layout : layouts) operands_.emplace_back(context, layout);
  }

  void launch(const Launch& launch) const override {
    const AdamWFactors factors = factors_of(launch);
    const Rows& gradient = operands_[In::kGradient];
    for_each_piece(context(), row_count(gradient.layout()), gradient.width(), kPiece, [&](Span span) {
      std::array<FloatPiece, 4> buffers;
      std::array<float*, 3> state{};
      for (std::size_t i = 0; i < state.size(); ++i) {
        operands_[i].read(launch.inputs[i].host(), span, buffers[i].data());
        state[i] = operands_[i].target(launch.outputs[i].host(), span, buffers[i].data());
      }
      const float* g = gradient.read(launch.inputs[In::kGradient].host(), span, buffers.back().data());
      context().isa->training->adamw(factors, g, state[In::kParameter], state[In::kMean], state[In::kMeanSquare],
                                     span.count);
      for (std::size_t i = 0; i < state.size(); ++i) operands_[i].write(launch.outputs[i].host(), span, state[i]);
    });
  }

 private:
  AdamWFactors factors_of(const Launch& launch) const {
    const auto number = [&](In input) -> double {
      return *reinterpret_cast<const float*>(launch.inputs[input].host());
    };
    const auto narrow = [](double value) { return static_cast<float>(value); };
    const double rate = number(In::kLearningRate);
    const double root = std::sqrt(1 - std::pow(op_.beta2, number(In::kSteps)));
    return {.keep_mean = narrow(op_.beta1),
            .add_mean = narrow(1 - op_.beta1),
            .keep_square = narrow(op_.beta2),
            .add_square = narrow(1 - op_.beta2),
            .keep_parameter = narrow(1 - rate * op_.weight_decay),
            .step = narrow(rate * root / (1 - std::pow(op_.beta1, number(In::kSteps)))),
            .epsilon = narrow(op_.epsilon * root)};
  }

  ops::AdamWStep op_;
  std::vector<Rows> operands_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_adamw_step(const Context& context, const NodeSpec& spec) {
  return std::make_unique<AdamWStep>(context, spec);
}

}  // namespace treadle::cpu_backend

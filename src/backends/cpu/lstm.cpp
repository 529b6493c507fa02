// lstm and its backward op. At each step, threads divide the rows of the weight, and then the sequences.

#include "ops/lstm.h"

#include "backends/cpu/isa/recurrent.h"
#include "backends/cpu/rows.h"
#include "backends/cpu/step_product.h"

namespace treadle::cpu_backend {
namespace {

/// What a unit's five activations cost, counted in plain operations.
constexpr std::int64_t kUnitCost = 32;

/// What both directions share. Input 0 has the shape of the gates, and input 1 is the weight to multiply by.
class Stepper : public CpuKernel {
 protected:
  Stepper(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        time_(spec.inputs[0].shape[0]),
        batch_(spec.inputs[0].shape[1]),
        width_(spec.inputs[0].shape[2] / 4),
        product_(StepProduct::make(context, spec.inputs[1], 1, batch_, scratch())) {}

  std::int64_t time() const { return time_; }
  std::int64_t width() const { return width_; }
  const StepProduct& product() const { return *product_; }

  /// A sequence's row at step `t`, of an operand as wide as the state, or as the gates.
  float* units(Address operand, std::int64_t sequence, std::int64_t t = 0) const {
    return reinterpret_cast<float*>(operand.host()) + (t * batch_ + sequence) * width_;
  }

  float* gates(Address operand, std::int64_t sequence, std::int64_t t) const {
    return units(operand, 4 * sequence, 4 * t);
  }

  void copy_units(const float* source, float* destination) const { std::copy_n(source, width_, destination); }

  template <class Visit>
  void for_each_sequence(const Visit& visit) const {
    for_each_row(context(), batch_, kUnitCost * width_,
                 [&](std::int64_t sequence, int /*thread*/) { visit(sequence); });
  }

 private:
  std::int64_t time_;
  std::int64_t batch_;
  std::int64_t width_;
  std::unique_ptr<const StepProduct> product_;
};

class Lstm final : public Stepper {
 public:
  Lstm(const Context& context, const NodeSpec& spec)
      : Stepper(context, spec), keeps_steps_(spec.op.as<Op>()->keeps_steps) {}

  void launch(const Launch& launch) const override {
    product().begin(launch);
    for_each_sequence([&](std::int64_t sequence) {
      copy_units(units(launch.inputs[Op::kCell], sequence), units(launch.outputs[Op::kLastCell], sequence));
      pass_on(launch, sequence, 0, units(launch.inputs[Op::kHidden], sequence));
    });
    for (std::int64_t t = 0; t < time(); ++t) {
      product().multiply(launch);
      for_each_sequence([&](std::int64_t sequence) { step(launch, sequence, t); });
    }
  }

 private:
  using Op = ops::Lstm;

  void step(const Launch& launch, std::int64_t sequence, std::int64_t t) const {
    float* hidden = units(launch.outputs[Op::kOutput], sequence, t);
    context().isa->recurrent->lstm_step(
        {.width = width(),
         .projected = gates(launch.inputs[Op::kProjected], sequence, t),
         .bias = gates(launch.inputs[Op::kBias], 0, 0),
         .recurrent = product().result(launch, sequence),
         .cell = units(launch.outputs[Op::kLastCell], sequence),
         .hidden = hidden,
         .gates = keeps_steps_ ? gates(launch.outputs[Op::kGates], sequence, t) : nullptr});
    pass_on(launch, sequence, t + 1, hidden);
  }

  /// Hands the state to step `t`, or to the caller if there is none.
  void pass_on(const Launch& launch, std::int64_t sequence, std::int64_t t, const float* hidden) const {
    if (keeps_steps_) {
      copy_units(units(launch.outputs[Op::kLastCell], sequence), units(launch.outputs[Op::kCells], sequence, t));
    }
    if (t < time()) {
      product().set_input(launch, sequence, hidden);
    } else {
      copy_units(hidden, units(launch.outputs[Op::kLastHidden], sequence));
    }
  }

  bool keeps_steps_;
};

class LstmBackward final : public Stepper {
 public:
  LstmBackward(const Context& context, const NodeSpec& spec) : Stepper(context, spec) {}

  void launch(const Launch& launch) const override {
    product().begin(launch);
    for_each_sequence([&](std::int64_t sequence) {
      copy_units(units(launch.inputs[Op::kLastCellGradient], sequence),
                 units(launch.outputs[Op::kCellGradient], sequence));
    });
    for (std::int64_t t = time() - 1; t >= 0; --t) {
      for_each_sequence([&](std::int64_t sequence) { step(launch, sequence, t); });
      product().multiply(launch);
    }
    for_each_sequence([&](std::int64_t sequence) {
      copy_units(arriving_from(launch, sequence, 0), units(launch.outputs[Op::kHiddenGradient], sequence));
    });
  }

 private:
  using Op = ops::LstmBackward;

  /// The gradient of the hidden state that step `t`, or the caller if there is none, was handed.
  const float* arriving_from(const Launch& launch, std::int64_t sequence, std::int64_t t) const {
    return t < time() ? product().result(launch, sequence) : units(launch.inputs[Op::kLastHiddenGradient], sequence);
  }

  void step(const Launch& launch, std::int64_t sequence, std::int64_t t) const {
    float* gate_gradients = gates(launch.outputs[Op::kProjectedGradient], sequence, t);
    context().isa->recurrent->lstm_step_back({.width = width(),
                                              .gates = gates(launch.inputs[Op::kGates], sequence, t),
                                              .cell_before = units(launch.inputs[Op::kCells], sequence, t),
                                              .cell_after = units(launch.inputs[Op::kCells], sequence, t + 1),
                                              .output_gradient = units(launch.inputs[Op::kOutputGradient], sequence, t),
                                              .recurrent_gradient = arriving_from(launch, sequence, t + 1),
                                              .cell_gradient = units(launch.outputs[Op::kCellGradient], sequence),
                                              .gate_gradients = gate_gradients});
    product().set_input(launch, sequence, gate_gradients);
  }
};

}  // namespace

std::unique_ptr<Kernel> prepare_lstm(const Context& context, const NodeSpec& spec) {
  return std::make_unique<Lstm>(context, spec);
}

std::unique_ptr<Kernel> prepare_lstm_backward(const Context& context, const NodeSpec& spec) {
  return std::make_unique<LstmBackward>(context, spec);
}

}  // namespace treadle::cpu_backend

#include "ops/causal_conv.h"

#include "backends/cpu/isa/recurrent.h"
#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {
namespace {

class CausalConv final : public CpuKernel {
 public:
  CausalConv(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        x_(context, spec.inputs[Op::kInput]),
        taps_(context, spec.inputs[Op::kTaps]),
        earlier_(context, spec.inputs[Op::kState]),
        output_(context, spec.outputs[0]),
        latest_(context, spec.outputs[1]),
        batch_(spec.inputs[Op::kInput].shape[0]),
        time_(spec.inputs[Op::kInput].shape[1]),
        carried_(spec.inputs[Op::kState].shape[1]) {}

  void launch(const Launch& launch) const override {
    for_each_piece(context(), batch_ * time_, x_.width(), kPiece, [&](Span span) {
      FloatPiece sum_buffer;
      FloatPiece x_buffer;
      FloatPiece tap_buffer;
      float* sums = output_.target(launch.outputs[0].host(), span, sum_buffer.data());
      for (std::int64_t tap = 0; tap <= carried_; ++tap) {
        const float* x = history(launch, span.row / time_, span.row % time_ + tap, span, x_buffer.data());
        const float* factors =
            taps_.read(launch.inputs[Op::kTaps].host(), {tap, span.first, span.count}, tap_buffer.data());
        context().isa->recurrent->add_product(x, factors, sums, span.count, tap == 0);
      }
      output_.write(launch.outputs[0].host(), span, sums);
    });
    for_each_piece(context(), batch_ * carried_, x_.width(), kPiece, [&](Span span) {
      FloatPiece buffer;
      latest_.write(launch.outputs[1].host(), span,
                    history(launch, span.row / carried_, time_ + span.row % carried_, span, buffer.data()));
    });
  }

 private:
  using Op = ops::CausalConv;

  /// The columns of `span` at a step that is counted over the state, and then the input.
  const float* history(const Launch& launch, std::int64_t sequence, std::int64_t step, Span span, float* buffer) const {
    const bool is_earlier = step < carried_;
    span.row = is_earlier ? sequence * carried_ + step : sequence * time_ + step - carried_;
    return (is_earlier ? earlier_ : x_).read(launch.inputs[is_earlier ? Op::kState : Op::kInput].host(), span, buffer);
  }

  Rows x_;
  Rows taps_;
  Rows earlier_;
  Rows output_;
  Rows latest_;
  std::int64_t batch_;
  std::int64_t time_;
  std::int64_t carried_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_causal_conv(const Context& context, const NodeSpec& spec) {
  return std::make_unique<CausalConv>(context, spec);
}

}  // namespace treadle::cpu_backend

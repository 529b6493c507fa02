#include "backends/cpu/norm.h"

#include "backends/cpu/isa/elementwise.h"
#include "backends/cpu/isa/norm.h"
#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {
namespace {

class Norm final : public CpuKernel {
 public:
  Norm(const Context& context, const NodeSpec& spec, const ops::AffineNorm& op)
      : CpuKernel(context),
        op_(op),
        input_(context, spec.inputs[0]),
        output_(context, spec.outputs[0]),
        buffer_(scratch().add<float>(input_.width(), context.threads)) {}

  void launch(const Launch& launch) const override {
    const std::int64_t width = input_.width();
    for_each_row(context(), live_rows(launch, input_.layout()), width, [&](std::int64_t row, int thread) {
      const Span span{row, 0, width};
      float* buffer = buffer_.in(launch, thread);
      float* result = output_.target(launch.outputs[0].host(), span, buffer);
      normalize(*context().isa, op_, launch, input_.read(launch.inputs[0].host(), span, buffer), result, width);
      output_.write(launch.outputs[0].host(), span, result);
    });
  }

 private:
  ops::AffineNorm op_;
  Rows input_;
  Rows output_;
  ScratchPlan::Part<float> buffer_;
};

}  // namespace

void normalize(const Isa& isa, const ops::AffineNorm& op, const Launch& launch, const float* x, float* out,
               std::int64_t width) {
  const ElementwiseKernels& kernels = *isa.elementwise;
  isa.norm->normalize(op.norm.centered, op.norm.epsilon, x, out, width);
  if (const float* gain = floats_of(launch, op.gain)) kernels.combine(ops::Arithmetic::multiply, out, gain, out, width);
  if (const float* shift = floats_of(launch, op.shift)) kernels.combine(ops::Arithmetic::add, out, shift, out, width);
}

std::unique_ptr<Kernel> prepare_norm(const Context& context, const NodeSpec& spec) {
  const auto* plain = spec.op.as<ops::Norm>();
  return std::make_unique<Norm>(context, spec,
                                plain != nullptr ? ops::AffineNorm{*plain} : *spec.op.as<ops::AffineNorm>());
}

}  // namespace treadle::cpu_backend

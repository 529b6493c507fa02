#include "backends/cpu/isa/elementwise.h"

#include <utility>
#include <vector>

#include "backends/cpu/rows.h"
#include "ops/activation.h"
#include "ops/binary.h"

namespace treadle::cpu_backend {
namespace {

/// Runs loop(a, b, out, count) over one or two inputs; `b` is null if there is one.
template <class Loop>
class Elementwise final : public CpuKernel {
 public:
  Elementwise(const Context& context, const NodeSpec& spec, Loop loop) : CpuKernel(context), loop_(std::move(loop)) {
    std::vector<Layout> layouts = spec.inputs;
    layouts.push_back(spec.outputs[0]);
    merge_last_axes(layouts, spec.has_live_rows);
    for (const Layout& layout : layouts) operands_.emplace_back(context, layout);
  }

  void launch(const Launch& launch) const override {
    const Rows& output = operands_.back();
    for_each_live_piece(context(), launch, output, [&](Span span) {
      std::array<FloatPiece, 2> buffers;
      std::array<const float*, 2> inputs{};
      for (std::size_t i = 0; i < launch.inputs.size(); ++i) {
        inputs[i] = operands_[i].read(launch.inputs[i].host(), span, buffers[i].data());
      }
      float* result = output.target(launch.outputs[0].host(), span, buffers[0].data());
      loop_(inputs[0], inputs[1], result, span.count);
      output.write(launch.outputs[0].host(), span, result);
    });
  }

 private:
  std::vector<Rows> operands_;
  Loop loop_;
};

template <class Option>
std::unique_ptr<Kernel> elementwise(const Context& context, const NodeSpec& spec, Option option,
                                    void (*function)(Option, const float*, const float*, float*, std::int64_t)) {
  const auto loop = [=](const float* a, const float* b, float* out, std::int64_t count) {
    function(option, a, b, out, count);
  };
  return std::make_unique<Elementwise<decltype(loop)>>(context, spec, loop);
}

}  // namespace

std::unique_ptr<Kernel> prepare_binary(const Context& context, const NodeSpec& spec) {
  return elementwise(context, spec, spec.op.as<ops::Binary>()->arithmetic, context.isa->elementwise->combine);
}

std::unique_ptr<Kernel> prepare_activate(const Context& context, const NodeSpec& spec) {
  const auto* gated = spec.op.as<ops::Gated>();
  const Activation activation = gated != nullptr ? gated->activation : spec.op.as<ops::Activate>()->activation;
  return elementwise(context, spec, activation, context.isa->elementwise->activate);
}

}  // namespace treadle::cpu_backend

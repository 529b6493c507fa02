#include "ops/rope.h"

#include <cmath>

#include "backends/cpu/isa/position.h"
#include "backends/cpu/rows.h"

namespace treadle::cpu_backend {
namespace {

class RopeTable final : public CpuKernel {
 public:
  RopeTable(const Context& context, const NodeSpec& spec)
      : CpuKernel(context), op_(*spec.op.as<ops::RopeTable>()), positions_(spec.inputs[0]), output_(spec.outputs[0]) {}

  void launch(const Launch& launch) const override {
    constexpr std::int64_t kCostOfPair = 32;
    const std::int64_t pairs = std::ssize(op_.frequencies);
    for_each_row(context(), live_rows(launch, output_) / 2, pairs * kCostOfPair,
                 [&](std::int64_t token, int /*thread*/) {
                   const auto position = static_cast<double>(index_at(positions_, launch.inputs[0].host(), token));
                   float* table = reinterpret_cast<float*>(launch.outputs[0].host()) + token * 2 * pairs;
                   for (std::int64_t pair = 0; pair < pairs; ++pair) {
                     // In f32, the angle at a position of 100,000 would be off by a hundredth of a radian.
                     const double angle = position * op_.frequencies[pair];
                     table[pair] = static_cast<float>(op_.magnitude * std::cos(angle));
                     table[pairs + pair] = static_cast<float>(op_.magnitude * std::sin(angle));
                   }
                 });
  }

 private:
  ops::RopeTable op_;
  Layout positions_;
  Layout output_;
};

class Rope final : public CpuKernel {
 public:
  Rope(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        pairing_(spec.op.as<ops::Rope>()->pairing),
        input_(context, spec.inputs[0]),
        table_(context, spec.inputs[1]),
        output_(context, spec.outputs[0]),
        buffers_(scratch().add<float>(input_.width() + 2 * table_.width(), context.threads)) {}

  void launch(const Launch& launch) const override {
    const std::int64_t heads = input_.layout().shape[-2];
    const std::int64_t width = input_.width();
    const std::int64_t pairs = table_.width();
    for_each_row(context(), live_rows(launch, input_.layout()) / heads, heads * width,
                 [&](std::int64_t token, int thread) {
                   float* buffer = buffers_.in(launch, thread);
                   float* table = buffer + width;
                   for (const std::int64_t part : {0, 1}) {
                     float* place = table + part * pairs;
                     const float* found = table_.read(launch.inputs[1].host(), {2 * token + part, 0, pairs}, place);
                     if (found != place) std::copy_n(found, pairs, place);
                   }
                   for (std::int64_t head = 0; head < heads; ++head) {
                     const Span span{token * heads + head, 0, width};
                     const float* x = input_.read(launch.inputs[0].host(), span, buffer);
                     float* result = output_.target(launch.outputs[0].host(), span, buffer);
                     context().isa->position->rotate(pairing_, x, table, result, pairs);
                     if (x != result) std::copy(x + 2 * pairs, x + width, result + 2 * pairs);
                     output_.write(launch.outputs[0].host(), span, result);
                   }
                 });
  }

 private:
  RopePairing pairing_;
  Rows input_;
  Rows table_;
  Rows output_;
  ScratchPlan::Part<float> buffers_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_rope_table(const Context& context, const NodeSpec& spec) {
  return std::make_unique<RopeTable>(context, spec);
}

std::unique_ptr<Kernel> prepare_rope(const Context& context, const NodeSpec& spec) {
  return std::make_unique<Rope>(context, spec);
}

}  // namespace treadle::cpu_backend

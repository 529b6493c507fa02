#include "ops/peak.h"

#include <cstring>

#include "backends/cpu/context.h"
#include "backends/cpu/isa/peak.h"

namespace treadle::cpu_backend {
namespace {

constexpr std::int64_t kLineBytes = 64;

/// Each thread does one equal share, so what it reads again is in its own cache.
class Peak final : public CpuKernel {
 public:
  Peak(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        op_(*spec.op.as<ops::Peak>()),
        lines_(extent_bytes(spec.inputs[0]) / kLineBytes),
        seen_(scratch().add<float>(1, context.threads)) {}

  void launch(const Launch& launch) const override {
    context().for_each(context().threads, [&](std::int64_t task, int /*thread*/) {
      *seen_.in(launch, static_cast<int>(task)) = share(launch.inputs[0].host(), task);
    });
    std::memcpy(launch.outputs[0].host(), seen_.in(launch), sizeof(float));
  }

 private:
  float share(const std::byte* memory, std::int64_t task) const {
    const PeakKernels& kernels = *context().isa->peak;
    const std::int64_t tasks = context().threads;
    if (op_.resource == ops::Resource::f32_macs) return kernels.f32(ceil_divide(op_.amount, tasks));
    if (op_.resource == ops::Resource::int8_macs) return kernels.int8(ceil_divide(op_.amount, tasks));
    if (op_.resource == ops::Resource::int4_macs) return kernels.int4(ceil_divide(op_.amount, tasks));

    const std::int64_t first = lines_ * task / tasks;
    const std::int64_t lines = lines_ * (task + 1) / tasks - first;
    float seen = 0;
    for (std::int64_t pass = 0; pass < op_.amount; ++pass) {
      seen += kernels.read(memory + first * kLineBytes, lines, op_.streams);
    }
    return seen;
  }

  ops::Peak op_;
  std::int64_t lines_;
  ScratchPlan::Part<float> seen_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_peak(const Context& context, const NodeSpec& spec) {
  return std::make_unique<Peak>(context, spec);
}

}  // namespace treadle::cpu_backend

#include "backends/cpu/matmul.h"

#include "backends/cpu/multiplier.h"
#include "ops/checks.h"

namespace treadle::cpu_backend {
namespace {

ProductSizes sizes_of(const NodeSpec& spec) {
  const Shape& result = spec.outputs[0].shape;
  return {ops::outer_axes(result, 2).count(), result[-2], spec.inputs[0].shape[-1], result[-1]};
}

class Matmul final : public CpuKernel {
 public:
  Matmul(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        left_(context, spec.inputs[0]),
        right_(context, spec.inputs[1]),
        multiplier_(context, scratch(), sizes_of(spec), right_.column_unit()),
        result_(context, scratch(), spec.outputs[0], multiplier_) {}

  void launch(const Launch& launch) const override {
    multiplier_.for_each_block([&](const ResultBlock& block, int thread) {
      const StoredFactor left = left_.at(launch.inputs[0].host(), block.product);
      const StoredFactor right = right_.at(launch.inputs[1].host(), block.product);
      result_.write(launch, thread, block, [&](BlockSums sums) {
        multiplier_.multiply(launch, thread, left, right, block, multiplier_.sizes().depth, sums);
      });
    });
  }

 private:
  Matrices left_;
  Matrices right_;
  Multiplier multiplier_;
  ProductResult result_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_matmul(const Context& context, const NodeSpec& spec) {
  return std::make_unique<Matmul>(context, spec);
}

}  // namespace treadle::cpu_backend

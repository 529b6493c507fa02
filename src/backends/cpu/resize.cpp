// Each row of the result is a blend of rows of the input, whose columns are then blended.

#include "ops/resize.h"

#include <vector>

#include "backends/cpu/patches.h"

namespace treadle::cpu_backend {
namespace {

/// The shares of one axis, as the tables of a Blend.
class BlendTable {
 public:
  BlendTable(const ops::Resize& op, std::int64_t from, std::int64_t to) : stride_(round_up(to, kWidestPanel)) {
    std::vector<std::int64_t> filled(to);
    for (const ops::Share& share : op.shares(from, to)) {
      const std::int64_t at = filled[share.to]++ * stride_ + share.to;
      if (at >= std::ssize(sources_)) {
        sources_.resize(sources_.size() + stride_, -1);
        weights_.resize(sources_.size());
      }
      sources_[at] = static_cast<std::int32_t>(share.from);
      weights_[at] = static_cast<float>(share.weight);
    }
  }

  /// For the results from `first` on.
  Blend from(std::int64_t first) const {
    return {&sources_[first], &weights_[first], std::ssize(sources_) / stride_, stride_};
  }

 private:
  std::int64_t stride_;
  std::vector<std::int32_t> sources_;
  std::vector<float> weights_;
};

class Resize final : public CpuKernel {
 public:
  Resize(const Context& context, const ops::Resize& op, const Shape& input)
      : CpuKernel(context),
        op_(op),
        input_(input),
        down_(op, input[2], op.height),
        across_(op, input[3], op.width),
        row_(scratch().add<float>(input[3] + 1, context.threads)) {}

  void launch(const Launch& launch) const override {
    const ImageKernels& kernels = *context().isa->image;
    const std::int64_t width = input_[3];
    for_each_row(context(), input_[0] * input_[1] * op_.height, width + op_.width, [&](std::int64_t row, int thread) {
      float* blended = row_.in(launch, thread) + 1;
      blended[-1] = 0;
      const float* plane = floats_at(launch.inputs[0]) + row / op_.height * input_[2] * width;
      kernels.blend_rows(down_.from(row % op_.height), plane, width, blended);
      kernels.blend_columns(across_.from(0), blended, op_.width, result_floats(launch) + row * op_.width);
    });
  }

 private:
  ops::Resize op_;
  Shape input_;
  BlendTable down_;
  BlendTable across_;
  ScratchPlan::Part<float> row_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_resize(const Context& context, const NodeSpec& spec) {
  return std::make_unique<Resize>(context, *spec.op.as<ops::Resize>(), spec.inputs[0].shape);
}

}  // namespace treadle::cpu_backend

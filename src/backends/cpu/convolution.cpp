// A convolution, its transpose and its weight's gradient, each as a matrix product with the patches of the image.

#include "ops/convolution.h"

#include "backends/cpu/multiplier.h"
#include "backends/cpu/patches.h"
#include "backends/cpu/planewise.h"
#include "backends/cpu/winograd.h"

namespace treadle::cpu_backend {
namespace {

using ops::Convolution;

/// The rows of patches that the transpose computes before it adds them to the image.
constexpr std::int64_t kFoldedRows = 192;

/// The terms of one feature.
std::int64_t patch_size(const Convolution& op) { return op.inputs_each * op.windows.taps(); }

Layout weight_rows(const Convolution& op) {
  return dense_layout(DType::f32, {op.groups * op.outputs_each, patch_size(op)});
}

Layout feature_rows(const Convolution& op) {
  return dense_layout(DType::f32, {op.batch * op.groups * op.outputs_each, op.windows.places()});
}

/// Whether the patches are the image itself.
bool is_pointwise(const ops::Windows& windows) {
  const auto is_plain = [](const ops::Slide& slide) {
    return slide.kernel == 1 && slide.stride == 1 && slide.padding == 0 && slide.places == slide.size;
  };
  return is_plain(windows.down) && is_plain(windows.across);
}

/// The weight times the patches, for each group of each image.
class Features final : public CpuKernel {
 public:
  Features(const Context& context, const Convolution& op)
      : CpuKernel(context),
        op_(op),
        image_(context, dense_layout(DType::f32, {op.batch * op.groups * op.inputs_each, op.windows.pixels()})),
        weight_(context, weight_rows(op)),
        multiplier_(context, scratch(), {op.batch * op.groups, op.outputs_each, patch_size(op), op.windows.places()}),
        result_(context, scratch(), feature_rows(op), multiplier_) {}

  void launch(const Launch& launch) const override {
    multiplier_.for_each_block([&](const ResultBlock& block, int thread) {
      const std::int64_t plane = block.product * op_.inputs_each;
      const StoredFactor weight(weight_, launch.inputs[1].host(), block.product % op_.groups * op_.outputs_each, false);
      const StoredFactor image(image_, launch.inputs[0].host(), plane, false);
      const Patches patches(*context().isa, op_.windows, floats_at(launch.inputs[0]) + plane * op_.windows.pixels());
      const Factor& right = is_pointwise(op_.windows) ? static_cast<const Factor&>(image) : patches;
      result_.write(launch, thread, block, [&](BlockSums sums) {
        multiplier_.multiply(launch, thread, weight, right, block, patch_size(op_), sums);
      });
    });
  }

 private:
  Convolution op_;
  FloatRows image_;
  FloatRows weight_;
  Multiplier multiplier_;
  ProductResult result_;
};

/// The transposed weight times the features gives patches, which are added to the image. A task has whole planes to
/// itself, and each pixel gets its terms in the order of their windows' vectors, however the work is cut.
class Image final : public CpuKernel {
 public:
  Image(const Context& context, const Convolution& op)
      : CpuKernel(context),
        op_(op),
        weight_(context, weight_rows(op)),
        features_(context, feature_rows(op)),
        task_planes_(task_planes(op, context.threads)),
        multiplier_(context, scratch(),
                    {context.threads, task_planes_ * op.windows.taps(), op.outputs_each, op.windows.places()}),
        patches_(scratch().add<float>(multiplier_.sizes().rows * multiplier_.block_columns(), context.threads)) {}

  void launch(const Launch& launch) const override {
    const std::int64_t parts = ceil_divide(op_.inputs_each, task_planes_);
    context().for_each(op_.batch * op_.groups * parts, [&](std::int64_t task, int thread) {
      compute(launch, task / parts, part_of(op_.inputs_each, task % parts * task_planes_, task_planes_), thread);
    });
  }

 private:
  static std::int64_t task_planes(const Convolution& op, int threads) {
    const std::int64_t for_cache = ceil_divide(op.inputs_each, ceil_divide(kFoldedRows, op.windows.taps()));
    const std::int64_t for_threads = ceil_divide(threads, std::max<std::int64_t>(op.batch * op.groups, 1));
    const std::int64_t parts = round_up(std::max<std::int64_t>(for_cache, 1), for_threads);
    return std::max<std::int64_t>(ceil_divide(op.inputs_each, parts), 1);
  }

  void compute(const Launch& launch, std::int64_t product, Interval planes, int thread) const {
    const ops::Windows& windows = op_.windows;
    const StoredFactor weight(weight_, launch.inputs[0].host(), product % op_.groups * op_.outputs_each, true);
    const StoredFactor features(features_, launch.inputs[1].host(), product * op_.outputs_each, false);
    float* image = result_floats(launch) + product * op_.inputs_each * windows.pixels();
    std::fill_n(image + planes.first * windows.pixels(), planes.count * windows.pixels(), 0.0F);
    const Interval rows{planes.first * windows.taps(), planes.count * windows.taps()};
    const BlockSums patches{patches_.in(launch, thread), multiplier_.block_columns()};
    for (std::int64_t done = 0; done < windows.places(); done += patches.stride) {
      const Interval places = part_of(windows.places(), done, patches.stride);
      multiplier_.multiply(launch, thread, weight, features, {product, rows, places}, op_.outputs_each, patches);
      context().isa->image->add_patches(patch_rows(*context().isa, windows, rows, places, patches.stride),
                                        patches.first, image);
    }
  }

  Convolution op_;
  FloatRows weight_;
  FloatRows features_;
  std::int64_t task_planes_;
  Multiplier multiplier_;
  ScratchPlan::Part<float> patches_;
};

/// The patches times the transposed features, summed over the batch, is the transposed weight of each group.
class Weight final : public CpuKernel {
 public:
  Weight(const Context& context, const Convolution& op)
      : CpuKernel(context),
        op_(op),
        features_(context, feature_rows(op)),
        multiplier_(context, scratch(), {op.groups, patch_size(op), op.batch * op.windows.places(), op.outputs_each}),
        result_(context, scratch(), transposed(dense_layout(DType::f32, {op.groups, op.outputs_each, patch_size(op)})),
                multiplier_) {}

  void launch(const Launch& launch) const override {
    multiplier_.for_each_block([&](const ResultBlock& block, int thread) {
      result_.write(launch, thread, block, [&](BlockSums sums) {
        sums.clear(block);
        for (std::int64_t product = block.product; product < op_.batch * op_.groups; product += op_.groups) {
          const Patches patches(*context().isa, op_.windows,
                                floats_at(launch.inputs[0]) + product * op_.inputs_each * op_.windows.pixels());
          const StoredFactor features(features_, launch.inputs[1].host(), product * op_.outputs_each, true);
          multiplier_.multiply(launch, thread, patches, features, block, op_.windows.places(), sums, true);
        }
      });
    });
  }

 private:
  Convolution op_;
  FloatRows features_;
  Multiplier multiplier_;
  ProductResult result_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_convolution(const Context& context, const NodeSpec& spec) {
  const Convolution& op = *spec.op.as<Convolution>();
  if (op.inputs_each == 1 && op.outputs_each == 1) return prepare_depthwise(context, op);
  if (suits_winograd(op)) return prepare_winograd(context, op);
  if (op.wanted == Convolution::Part::features) return std::make_unique<Features>(context, op);
  if (op.wanted == Convolution::Part::image) return std::make_unique<Image>(context, op);
  return std::make_unique<Weight>(context, op);
}

}  // namespace treadle::cpu_backend

// The ops on windows in which planes do not mix: depthwise convolution, max pooling, unfold and fold.

#include "backends/cpu/planewise.h"

#include "backends/cpu/patches.h"
#include "ops/pool.h"
#include "ops/unfold.h"

namespace treadle::cpu_backend {
namespace {

/// Threads share a large plane in parts of this many windows, unless those add to the same sums.
constexpr std::int64_t kPartPlaces = 4096;

/// An operand as `count` planes of `size` floats. Planes are numbered round and round.
struct Planes {
  std::int64_t count;
  std::int64_t size;

  std::int64_t offset(std::int64_t plane) const { return plane % count * size; }
};

struct PlaneWork {
  PlaneLoop* loop;
  ops::Windows windows;
  /// The planes of the image. Those that have the same plane of `out` add to it in order.
  std::int64_t planes;
  Planes first;
  Planes second;
  Planes out;
  bool adds;
};

class Planewise final : public CpuKernel {
 public:
  Planewise(const Context& context, const PlaneWork& work) : CpuKernel(context), work_(work) {}

  void launch(const Launch& launch) const override {
    const std::int64_t all_places = work_.windows.places();
    const std::int64_t places = work_.adds ? all_places : std::min(all_places, kPartPlaces);
    const std::int64_t parts = ceil_divide(all_places, places);
    const std::int64_t cost = places * work_.windows.taps() * (work_.planes / work_.out.count);
    for_each_row(context(), ceil_divide(work_.out.count, kPlanesAtOnce) * parts, cost, [&](std::int64_t index, int) {
      compute(launch, part_of(work_.out.count, index / parts * kPlanesAtOnce, kPlanesAtOnce),
              part_of(all_places, index % parts * places, places));
    });
  }

 private:
  void compute(const Launch& launch, Interval planes, Interval places) const {
    float* out = result_floats(launch);
    if (work_.adds) std::fill_n(out + work_.out.offset(planes.first), planes.count * work_.out.size, 0.0F);
    PlaneCall call{.windows = window_range(work_.windows, places), .planes = static_cast<int>(planes.count)};
    for (std::int64_t first = planes.first; first < work_.planes; first += work_.out.count) {
      for (int i = 0; i < kPlanesAtOnce; ++i) {
        const std::int64_t plane = first + std::min(i, call.planes - 1);
        call.first[i] = floats_at(launch.inputs.front()) + work_.first.offset(plane);
        call.second[i] = floats_at(launch.inputs.back()) + work_.second.offset(plane);
        call.out[i] = out + work_.out.offset(plane);
      }
      work_.loop(call);
    }
  }

  PlaneWork work_;
};

class Unfold final : public CpuKernel {
 public:
  Unfold(const Context& context, const ops::Unfold& op, std::int64_t planes)
      : CpuKernel(context), op_(op), planes_(planes) {}

  void launch(const Launch& launch) const override {
    const Isa& isa = *context().isa;
    const std::int64_t taps = op_.windows.taps();
    const std::int64_t places = op_.windows.places();
    for_each_row(context(), ceil_divide(planes_, kPlanesAtOnce), taps * places, [&](std::int64_t index, int) {
      const Interval planes = part_of(planes_, index * kPlanesAtOnce, kPlanesAtOnce);
      const PatchBlock block = patch_rows(isa, op_.windows, {0, planes.count * taps}, {0, places}, places);
      const std::int64_t in_image = planes.first * op_.windows.pixels();
      const std::int64_t in_columns = planes.first * taps * places;
      if (op_.folds) {
        std::fill_n(result_floats(launch) + in_image, planes.count * op_.windows.pixels(), 0.0F);
        isa.image->add_patches(block, floats_at(launch.inputs[0]) + in_columns, result_floats(launch) + in_image);
      } else {
        isa.image->gather_patches(block, floats_at(launch.inputs[0]) + in_image, result_floats(launch) + in_columns);
      }
    });
  }

 private:
  ops::Unfold op_;
  std::int64_t planes_;
};

Planes planes_of(const Shape& shape) { return {shape[0] * shape[1], shape[2] * shape[3]}; }

}  // namespace

std::unique_ptr<Kernel> prepare_depthwise(const Context& context, const ops::Convolution& op) {
  using Part = ops::Convolution::Part;
  const ImageKernels& kernels = *context.isa->image;
  const std::array loops{kernels.depthwise_image, kernels.depthwise_weight, kernels.depthwise_features};
  return std::make_unique<Planewise>(context, PlaneWork{.loop = loops[static_cast<std::size_t>(op.wanted)],
                                                        .windows = op.windows,
                                                        .planes = op.batch * op.groups,
                                                        .first = planes_of(op.shape(op.given(0))),
                                                        .second = planes_of(op.shape(op.given(1))),
                                                        .out = planes_of(op.shape(op.wanted)),
                                                        .adds = op.wanted != Part::features});
}

std::unique_ptr<Kernel> prepare_max_pool(const Context& context, const NodeSpec& spec) {
  const ImageKernels& kernels = *context.isa->image;
  const auto* forward = spec.op.as<ops::MaxPool>();
  const Planes image = planes_of(spec.inputs[0].shape);
  return std::make_unique<Planewise>(
      context, PlaneWork{.loop = forward != nullptr ? kernels.max_pool : kernels.max_pool_backward,
                         .windows = forward != nullptr ? forward->windows : spec.op.as<ops::MaxPoolBackward>()->windows,
                         .planes = image.count,
                         .first = image,
                         .second = planes_of(spec.inputs.back().shape),
                         .out = planes_of(spec.outputs[0].shape),
                         .adds = forward == nullptr});
}

std::unique_ptr<Kernel> prepare_unfold(const Context& context, const NodeSpec& spec) {
  const ops::Unfold& op = *spec.op.as<ops::Unfold>();
  return std::make_unique<Unfold>(context, op, planes_of((op.folds ? spec.outputs : spec.inputs)[0].shape).count);
}

}  // namespace treadle::cpu_backend

// A 3 by 3 convolution with 16 multiplications for each 2 by 2 results instead of 36. In the right basis it is 16
// matrix products over the channels, which the matmul tiles compute.

#include "backends/cpu/winograd.h"

#include <array>

#include "backends/cpu/patches.h"

namespace treadle::cpu_backend {
namespace {

using Part = ops::Convolution::Part;

// With fewer, changing the basis costs more than it saves.
constexpr std::int64_t kLeastChannels = 16;
constexpr std::int64_t kLeastTiles = 36;
constexpr std::int64_t kMostChannels = 4096;

// A task's tiles; the channels whose patches are gathered at a time; and those whose results are summed at a time.
constexpr std::int64_t kTaskTiles = kWidestPanel;
constexpr std::int64_t kInputsAtOnce = 16;
constexpr std::int64_t kOutputsAtOnce = 48;

/// Keeps the 16 operands out of each other's cache sets.
constexpr std::int64_t kStagger = 16;

/// At a stride of 1, the transpose is a convolution too: with the kernel turned, and the rest of its reach as padding.
ops::Windows forward_windows(const ops::Convolution& op) {
  const auto back = [](const ops::Slide& s) { return ops::Slide{s.places, 3, 1, 2 - s.padding, 1, s.size}; };
  return op.wanted == Part::features ? op.windows : ops::Windows{back(op.windows.down), back(op.windows.across)};
}

ops::Windows tiles_of(const ops::Windows& windows) {
  const auto tiled = [](const ops::Slide& s) {
    return ops::Slide{s.size, 4, 2, s.padding, 1, ceil_divide(s.places, 2)};
  };
  return {tiled(windows.down), tiled(windows.across)};
}

class Winograd final : public CpuKernel {
 public:
  Winograd(const Context& context, const ops::Convolution& op)
      : CpuKernel(context),
        op_(op),
        transposed_(op.wanted == Part::image),
        inputs_(transposed_ ? op.outputs_each : op.inputs_each),
        outputs_(transposed_ ? op.inputs_each : op.outputs_each),
        windows_(forward_windows(op)),
        tiles_(tiles_of(windows_)),
        weights_(scratch().add<float>(kTileProducts * weights_stride())),
        patches_(scratch().add<float>(kInputsAtOnce * kTileProducts * kWidestPanel, context.threads)),
        panels_(scratch().add<float>(kTileProducts * panels_stride(), context.threads)),
        sums_(scratch().add<float>(kTileProducts * kSumsStride, context.threads)) {}

  void launch(const Launch& launch) const override {
    for_each_row(context(), op_.groups * outputs_, kTileProducts * inputs_,
                 [&](std::int64_t row, int /*thread*/) { change_weights(launch, row); });
    const std::int64_t parts = ceil_divide(tiles_.places(), kTaskTiles);
    context().for_each(op_.batch * op_.groups * parts, [&](std::int64_t index, int thread) {
      const Task task{index / parts, part_of(tiles_.places(), index % parts * kTaskTiles, kTaskTiles), thread};
      change_patches(launch, task);
      for (std::int64_t done = 0; done < outputs_; done += kOutputsAtOnce) {
        multiply(launch, task, part_of(outputs_, done, kOutputsAtOnce));
        write_results(launch, task, part_of(outputs_, done, kOutputsAtOnce));
      }
    });
  }

 private:
  static constexpr std::int64_t kSumsStride = kOutputsAtOnce * kTaskTiles + kStagger;

  struct Task {
    /// Counts the groups of all images.
    std::int64_t group;
    Interval tiles;
    int thread;
  };

  const WinogradKernels& kernels() const { return *context().isa->image->winograd; }
  std::int64_t panel_width() const { return context().isa->matmul->panel_width; }
  std::int64_t weights_stride() const { return op_.groups * outputs_ * Factor::pitch(inputs_) + kStagger; }
  std::int64_t panels_stride() const { return inputs_ * kTaskTiles + kStagger; }

  void change_weights(const Launch& launch, std::int64_t row) const {
    const std::int64_t taps = windows_.taps();
    const std::int64_t first = transposed_ ? row / outputs_ * outputs_ * inputs_ + row % outputs_ : row * inputs_;
    kernels().weights(floats_at(launch.inputs[transposed_ ? 0 : 1]) + first * taps,
                      transposed_ ? outputs_ * taps : taps, inputs_, transposed_,
                      weights_.in(launch) + row * Factor::pitch(inputs_), weights_stride());
  }

  void change_patches(const Launch& launch, const Task& task) const {
    const float* planes = floats_at(launch.inputs[transposed_ ? 1 : 0]) + task.group * inputs_ * windows_.pixels();
    const Patches patches(*context().isa, tiles_, planes);
    float* gathered = patches_.in(launch, task.thread);
    for (std::int64_t done = 0; done < inputs_; done += kInputsAtOnce) {
      const std::int64_t channels = std::min(kInputsAtOnce, inputs_ - done);
      for (std::int64_t left = 0; left < task.tiles.count; left += panel_width()) {
        patches.pack_panels({done * kTileProducts, channels * kTileProducts},
                            {task.tiles.first + left, std::min(panel_width(), task.tiles.count - left)}, nullptr,
                            gathered);
        kernels().patches(gathered, channels, panels_.in(launch, task.thread) + left * inputs_ + done * panel_width(),
                          panels_stride());
      }
    }
  }

  void multiply(const Launch& launch, const Task& task, Interval outputs) const {
    const std::int64_t pitch = Factor::pitch(inputs_);
    const float* weights = weights_.in(launch) + (task.group % op_.groups * outputs_ + outputs.first) * pitch;
    std::array<const float*, kOutputsAtOnce> rows;
    for (std::int64_t product = 0; product < kTileProducts; ++product) {
      for (std::int64_t row = 0; row < outputs.count; ++row)
        rows[row] = weights + product * weights_stride() + row * pitch;
      context().isa->matmul->multiply({.rows = rows.data(),
                                       .row_count = outputs.count,
                                       .panels = panels_.in(launch, task.thread) + product * panels_stride(),
                                       .columns = round_up(task.tiles.count, panel_width()),
                                       .depth = inputs_,
                                       .sums = sums_.in(launch, task.thread) + product * kSumsStride,
                                       .sums_stride = kTaskTiles,
                                       .first = true});
    }
  }

  /// The last tile of a row or a column may reach past the plane.
  void write_results(const Launch& launch, const Task& task, Interval outputs) const {
    const std::int64_t width = windows_.across.places;
    const std::int64_t top = task.tiles.first / tiles_.across.places * 2;
    const std::int64_t first_left = task.tiles.first % tiles_.across.places * 2;
    std::array<float, 2 * kTaskTiles> upper;
    std::array<float, 2 * kTaskTiles> lower;
    for (std::int64_t row = 0; row < outputs.count; ++row) {
      kernels().results(sums_.in(launch, task.thread) + row * kTaskTiles, kSumsStride, task.tiles.count, upper.data(),
                        lower.data());
      float* plane = result_floats(launch) + (task.group * outputs_ + outputs.first + row) * windows_.places();
      for (std::int64_t done = 0, y = top, left = first_left; done < 2 * task.tiles.count; y += 2, left = 0) {
        const std::int64_t run = std::min(width - left, 2 * task.tiles.count - done);
        std::copy_n(&upper[done], run, plane + y * width + left);
        if (y + 1 < windows_.down.places) std::copy_n(&lower[done], run, plane + (y + 1) * width + left);
        done += round_up(run, 2);
      }
    }
  }

  ops::Convolution op_;
  bool transposed_;
  // The channels of a group that are read, and that are written.
  std::int64_t inputs_;
  std::int64_t outputs_;
  ops::Windows windows_;
  ops::Windows tiles_;
  ScratchPlan::Part<float> weights_;
  // Each thread's own.
  ScratchPlan::Part<float> patches_;
  ScratchPlan::Part<float> panels_;
  ScratchPlan::Part<float> sums_;
};

}  // namespace

bool suits_winograd(const ops::Convolution& op) {
  const auto is_plain = [](const ops::Slide& s) { return s.kernel == 3 && s.stride == 1 && s.dilation == 1; };
  return op.wanted != Part::weight && is_plain(op.windows.down) && is_plain(op.windows.across) &&
         std::min(op.inputs_each, op.outputs_each) >= kLeastChannels &&
         std::max(op.inputs_each, op.outputs_each) <= kMostChannels &&
         tiles_of(forward_windows(op)).places() >= kLeastTiles;
}

std::unique_ptr<Kernel> prepare_winograd(const Context& context, const ops::Convolution& op) {
  return std::make_unique<Winograd>(context, op);
}

}  // namespace treadle::cpu_backend

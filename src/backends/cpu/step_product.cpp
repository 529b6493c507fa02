#include "backends/cpu/step_product.h"

#include <algorithm>
#include <array>
#include <optional>

#include "backends/cpu/factor.h"
#include "backends/cpu/isa/matmul.h"
#include "backends/cpu/matrix.h"
#include "base/fail.h"

namespace treadle::cpu_backend {
namespace {

constexpr std::int64_t kTaskSequences = 8 * kTokenUnit;
constexpr std::int64_t kTaskOutputs = 256;
/// Fewer multiply-adds than this take less time than handing them to another thread.
constexpr std::int64_t kLeastTaskWork = 32 << 10;

/// Between rows of floats. Their length is often a power of two, and a line more spreads them over the cache's sets.
std::int64_t pitch_of(std::int64_t width) { return width == 0 ? 0 : round_up(width, 64) + 16; }

/// The sums, and how threads divide them.
class DividedProduct : public StepProduct {
 public:
  const float* result(const Launch& launch, std::int64_t sequence) const final { return sums(launch, sequence, 0); }

  void multiply(const Launch& launch) const final {
    const std::int64_t across = ceil_divide(outputs_, task_outputs_);
    context_.for_each(ceil_divide(batch_, kTaskSequences) * across, [&](std::int64_t task, int thread) {
      multiply_part(launch, part_of(batch_, task / across * kTaskSequences, kTaskSequences),
                    part_of(outputs_, task % across * task_outputs_, task_outputs_), thread);
    });
  }

 protected:
  /// A task's outputs are a multiple of `unit`, and no more than `most` if that is worth a task.
  DividedProduct(const Context& context, const Shape& weight, std::int64_t batch, std::int64_t unit, std::int64_t most,
                 ScratchPlan& scratch)
      : context_(context), batch_(batch), outputs_(weight[0]), sums_(scratch.add<float>(batch * pitch_of(outputs_))) {
    const std::int64_t least = ceil_divide(kLeastTaskWork, std::max<std::int64_t>(1, batch * weight[1]));
    task_outputs_ = round_up(std::max(least, std::min(ceil_divide(outputs_, context.threads), most)), unit);
  }

  virtual void multiply_part(const Launch& launch, Interval sequences, Interval outputs, int thread) const = 0;

  const Context& context() const { return context_; }
  std::int64_t batch() const { return batch_; }
  std::int64_t outputs() const { return outputs_; }
  std::int64_t sums_stride() const { return pitch_of(outputs_); }

  float* sums(const Launch& launch, std::int64_t sequence, std::int64_t output) const {
    return sums_.in(launch) + sequence * sums_stride() + output;
  }

 private:
  Context context_;
  std::int64_t batch_;
  std::int64_t outputs_;
  std::int64_t task_outputs_ = 1;
  ScratchPlan::Part<float> sums_;
};

/// A packed weight is multiplied where it lies, by linear's kernels.
class PackedProduct final : public DividedProduct {
 public:
  PackedProduct(const Context& context, const Matrix& matrix, const Shape& shape, int input, std::int64_t batch,
                ScratchPlan& scratch)
      : DividedProduct(context, shape, batch, matrix.lanes(), matrix.streams(batch) ? shape[0] : kTaskOutputs, scratch),
        matrix_(matrix),
        input_(input),
        activations_(scratch.add<std::byte>(round_up(batch, matrix.kernels().tile_tokens) * matrix.token_bytes())),
        workspace_(scratch.add<std::byte>(matrix.workspace_bytes(), context.threads)) {}

  void begin(const Launch& /*launch*/) const override {}

  void set_input(const Launch& launch, std::int64_t sequence, const float* x) const override {
    matrix_.prepare(x, activations_.in(launch), sequence, is_streamed() ? batch() : matrix_.kernels().tile_tokens);
  }

 private:
  bool is_streamed() const { return matrix_.streams(batch()); }

  void multiply_part(const Launch& launch, Interval sequences, Interval outputs, int thread) const override {
    const Block block{.weight = launch.inputs[input_].host(),
                      .first_row = outputs.first,
                      .rows = outputs.count,
                      .activations = activations_.in(launch) + sequences.first * matrix_.token_bytes(),
                      .tokens = sequences.count,
                      .sums = sums(launch, sequences.first, outputs.first),
                      .sums_stride = sums_stride()};
    if (is_streamed()) {
      matrix_.multiply_streams(block);
    } else {
      matrix_.multiply_tiles(block, workspace_.in(launch, thread));
    }
  }

  Matrix matrix_;
  int input_;
  ScratchPlan::Part<std::byte> activations_;
  ScratchPlan::Part<std::byte> workspace_;
};

/// Any other weight is laid out once as the f32 panels of matmul's kernel, so that a step moves none of it.
class PanelledProduct final : public DividedProduct {
 public:
  PanelledProduct(const Context& context, const Layout& weight, int input, std::int64_t batch, ScratchPlan& scratch)
      : DividedProduct(context, weight.shape, batch, kWidestPanel, kTaskOutputs, scratch),
        factor_(context, transposed(weight)),
        input_(input),
        depth_(weight.shape[1]),
        inputs_(scratch.add<float>(batch * pitch_of(depth_))) {
    const std::optional<std::int64_t> bytes = checked_multiply(round_up(outputs(), kWidestPanel), 4 * depth_);
    if (!bytes) fail<MemoryError>("out of memory: {} is too large to pack", to_string(weight.shape));
    panels_ = scratch.add<float>(*bytes / 4);
    buffer_ = scratch.add<float>(Factor::buffer_floats(0, depth_, kPackedAtOnce), context.threads);
  }

  void begin(const Launch& launch) const override {
    const StoredFactor factor = factor_.at(launch.inputs[input_].host(), 0);
    context().for_each(ceil_divide(outputs(), kPackedAtOnce), [&](std::int64_t task, int thread) {
      const Interval some = part_of(outputs(), task * kPackedAtOnce, kPackedAtOnce);
      factor.pack_panels({0, depth_}, some, buffer_.in(launch, thread), panels_.in(launch) + some.first * depth_);
    });
  }

  void set_input(const Launch& launch, std::int64_t sequence, const float* x) const override {
    std::copy_n(x, depth_, input_row(launch, sequence));
  }

 private:
  static constexpr std::int64_t kPackedAtOnce = 4 * kWidestPanel;
  /// So many floats of panels stay in the second-level cache while each tile of sequences passes over them.
  static constexpr std::int64_t kCachedFloats = 64 << 10;

  float* input_row(const Launch& launch, std::int64_t sequence) const {
    return inputs_.in(launch) + sequence * pitch_of(depth_);
  }

  void multiply_part(const Launch& launch, Interval sequences, Interval outputs, int /*thread*/) const override {
    std::array<const float*, kTaskSequences> rows;
    for (std::int64_t i = 0; i < sequences.count; ++i) rows[i] = input_row(launch, sequences.first + i);
    const std::int64_t at_once = round_up(ceil_divide(kCachedFloats, depth_), kWidestPanel);
    for (std::int64_t done = 0; done < outputs.count; done += at_once) {
      const std::int64_t first = outputs.first + done;
      context().isa->matmul->multiply({.rows = rows.data(),
                                       .row_count = sequences.count,
                                       .panels = panels_.in(launch) + first * depth_,
                                       .columns = std::min(at_once, outputs.count - done),
                                       .depth = depth_,
                                       .sums = sums(launch, sequences.first, first),
                                       .sums_stride = sums_stride(),
                                       .first = true});
    }
  }

  Matrices factor_;
  int input_;
  std::int64_t depth_;
  ScratchPlan::Part<float> inputs_;
  ScratchPlan::Part<float> panels_;
  ScratchPlan::Part<float> buffer_;
};

}  // namespace

std::unique_ptr<const StepProduct> StepProduct::make(const Context& context, const Layout& weight, int input,
                                                     std::int64_t batch, ScratchPlan& scratch) {
  if (!weight.packed) return std::make_unique<PanelledProduct>(context, weight, input, batch, scratch);
  return std::make_unique<PackedProduct>(context, Matrix(context, weight), weight.shape, input, batch, scratch);
}

}  // namespace treadle::cpu_backend

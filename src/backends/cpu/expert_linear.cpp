// Each expert takes its tokens together: forward through the kernels of linear, and backward through those of matmul.

#include "ops/expert_linear.h"

#include <numeric>

#include "backends/cpu/matrix.h"
#include "backends/cpu/multiplier.h"
#include "backends/cpu/routing.h"

namespace treadle::cpu_backend {
namespace {

using Batch = Routing::Batch;

constexpr std::int64_t kBlockRows = 384;

std::int64_t batch_slots(const NodeSpec& spec) { return std::min(Routing::kBatchSlots, spec.inputs[2].shape.count()); }

/// Calls visit(batch, part, thread) for each batch and each part of [0, size).
template <class Visit>
void for_each_part(const Context& context, std::span<const Batch> batches, std::int64_t size, std::int64_t part,
                   const Visit& visit) {
  const std::int64_t parts = ceil_divide(size, part);
  context.for_each(std::ssize(batches) * parts, [&](std::int64_t task, int thread) {
    visit(batches[task / parts], part_of(size, task % parts * part, part), thread);
  });
}

void write_slots(const Launch& launch, const Rows& output, const Batch& batch, Interval columns, BlockSums sums) {
  for (const std::int64_t slot : batch.slots) {
    output.write(launch.outputs[0].host(), {slot, columns.first, columns.count}, sums.first);
    sums.first += sums.stride;
  }
}

/// The rows of all experts are one Matrix.
class ExpertLinear final : public CpuKernel {
 public:
  ExpertLinear(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        input_(context, spec.inputs[0]),
        output_(context, spec.outputs[0]),
        matrix_(context, spec.inputs[1]),
        routing_(scratch(), spec.inputs[2], spec.inputs[1].shape) {
    const std::int64_t slots = batch_slots(spec);
    const auto stride = [&](std::int64_t most) { return std::min(most, output_.width()) + 2 * matrix_.lanes(); };
    const std::int64_t streamed = std::min<std::int64_t>(slots, matrix_.streaming().most_tokens);
    const std::int64_t sums = std::max(slots * stride(kBlockRows), streamed * stride(kStreamedRows));
    activations_ = scratch().add<std::byte>(round_up(slots, matrix_.kernels().tile_tokens) * matrix_.token_bytes(),
                                            context.threads);
    row_ = scratch().add<float>(input_.width(), context.threads);
    workspace_ = scratch().add<std::byte>(matrix_.workspace_bytes(), context.threads);
    sums_ = scratch().add<float>(sums, context.threads);
  }

  void launch(const Launch& launch) const override {
    const std::span<const Batch> batches = routing_.sort(launch);
    if (batches.empty()) return;
    const auto task = [&](const Batch& batch, Interval rows, int thread) {
      // An expert's few tokens are prepared by the thread that uses them, so they never leave its cache.
      prepare(launch, batch, thread);
      const std::int64_t most = is_streamed(batch) ? kStreamedRows : kBlockRows;
      for (std::int64_t done = 0; done < rows.count; done += most)
        compute(launch, batch, part_of(rows.first + rows.count, rows.first + done, most), thread);
    };
    for_each_part(context(), batches, output_.width(), task_rows(std::ssize(batches)), task);
  }

 private:
  /// Batches differ in size, so each thread should get several tasks. Where they are fewer, as in decoding, they must
  /// divide evenly among the threads.
  std::int64_t task_rows(std::int64_t batches) const {
    const std::int64_t threads = context().threads;
    const std::int64_t rows = std::max<std::int64_t>(output_.width(), 1);
    std::int64_t parts = std::min(ceil_divide(rows, kBlockRows), ceil_divide(8 * threads, batches));
    if (batches * parts < 4 * threads) parts = round_up(parts, threads / std::gcd(threads, batches));
    return round_up(ceil_divide(rows, parts), matrix_.lanes());
  }

  bool is_streamed(const Batch& batch) const { return matrix_.streams(std::ssize(batch.slots)); }

  void prepare(const Launch& launch, const Batch& batch, int thread) const {
    const std::int64_t tokens = std::ssize(batch.slots);
    for (std::int64_t token = 0; token < tokens; ++token) {
      const Span row{batch.slots[token], 0, input_.width()};
      matrix_.prepare(input_.read(launch.inputs[0].host(), row, row_.in(launch, thread)),
                      activations_.in(launch, thread), token,
                      is_streamed(batch) ? tokens : matrix_.kernels().tile_tokens);
    }
  }

  void compute(const Launch& launch, const Batch& batch, Interval rows, int thread) const {
    // An expert may begin inside a panel. The rows before it are computed too, and dropped.
    const std::int64_t first = batch.expert * output_.width() + rows.first;
    const std::int64_t dropped = first % matrix_.lanes();
    const Block block{.weight = launch.inputs[1].host(),
                      .first_row = first - dropped,
                      .rows = dropped + rows.count,
                      .activations = activations_.in(launch, thread),
                      .tokens = std::ssize(batch.slots),
                      .sums = sums_.in(launch, thread),
                      .sums_stride = round_up(dropped + rows.count, matrix_.lanes())};
    if (is_streamed(batch)) {
      matrix_.multiply_streams(block);
    } else {
      matrix_.multiply_tiles(block, workspace_.in(launch, thread));
    }
    write_slots(launch, output_, batch, rows, {block.sums + dropped, block.sums_stride});
  }

  Rows input_;
  Rows output_;
  Matrix matrix_;
  Routing routing_;
  // Each thread's own.
  ScratchPlan::Part<std::byte> activations_;
  ScratchPlan::Part<float> row_;
  ScratchPlan::Part<std::byte> workspace_;
  ScratchPlan::Part<float> sums_;
};

class InputGradient final : public CpuKernel {
 public:
  InputGradient(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        gradient_(context, spec.inputs[0]),
        experts_(context, spec.inputs[1]),
        output_(context, spec.outputs[0]),
        routing_(scratch(), spec.inputs[2], spec.inputs[1].shape),
        multiplier_(context, scratch(),
                    {routing_.most_batches(), batch_slots(spec), spec.inputs[1].shape[-2], output_.width()},
                    experts_.column_unit()),
        sums_(scratch().add<float>(batch_slots(spec) * multiplier_.block_columns(), context.threads)) {}

  void launch(const Launch& launch) const override {
    const auto compute = [&](const Batch& batch, Interval columns, int thread) {
      const StoredFactor gradient(gradient_, launch.inputs[0].host(), batch.slots, false);
      const BlockSums sums{sums_.in(launch, thread), columns.count};
      multiplier_.multiply(launch, thread, gradient, experts_.at(launch.inputs[1].host(), batch.expert),
                           {batch.expert, {0, std::ssize(batch.slots)}, columns}, multiplier_.sizes().depth, sums);
      write_slots(launch, output_, batch, columns, sums);
    };
    for_each_part(context(), routing_.sort(launch), output_.width(), multiplier_.block_columns(), compute);
  }

 private:
  FloatRows gradient_;
  Matrices experts_;
  Rows output_;
  Routing routing_;
  Multiplier multiplier_;
  ScratchPlan::Part<float> sums_;
};

class ExpertGradient final : public CpuKernel {
 public:
  ExpertGradient(const Context& context, const NodeSpec& spec, const Layout& result)
      : CpuKernel(context),
        gradient_(context, spec.inputs[0]),
        input_(context, spec.inputs[1]),
        routing_(scratch(), spec.inputs[2], result.shape),
        multiplier_(context, scratch(),
                    {routing_.experts(), result.shape[-2], spec.inputs[2].shape.count(), result.shape[-1]}),
        result_(context, scratch(), result, multiplier_) {}

  void launch(const Launch& launch) const override {
    routing_.sort(launch);
    multiplier_.for_each_block([&](const ResultBlock& block, int thread) {
      const std::span<const std::int64_t> slots = routing_.slots_of(launch, block.product);
      const StoredFactor gradient(gradient_, launch.inputs[0].host(), slots, true);
      const StoredFactor input(input_, launch.inputs[1].host(), slots, false);
      result_.write(launch, thread, block, [&](BlockSums sums) {
        multiplier_.multiply(launch, thread, gradient, input, block, std::ssize(slots), sums);
      });
    });
  }

 private:
  FloatRows gradient_;
  FloatRows input_;
  Routing routing_;
  Multiplier multiplier_;
  ProductResult result_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_expert_linear(const Context& context, const NodeSpec& spec) {
  const auto* backward = spec.op.as<ops::ExpertLinearBackward>();
  if (backward == nullptr) return std::make_unique<ExpertLinear>(context, spec);
  if (backward->for_experts) return std::make_unique<ExpertGradient>(context, spec, spec.outputs[0]);
  return std::make_unique<InputGradient>(context, spec);
}

}  // namespace treadle::cpu_backend

#include "backends/cpu/step_product.h"

#include "base/fail.h"

namespace treadle::cpu_backend {
namespace {

constexpr std::int64_t kTaskSequences = 8 * kTokenUnit;
constexpr std::int64_t kTaskRows = 256;
/// Fewer multiply-adds than this take less time than handing them to another thread.
constexpr std::int64_t kLeastTaskWork = 32 << 10;
/// Between the rows of sums, whose length is often a power of two, so that they fall into different cache sets.
constexpr std::int64_t kSumsGap = 16;

Layout as_packed(Layout layout) {
  layout.packed = true;
  return layout;
}

}  // namespace

StepProduct::StepProduct(const Context& context, const Layout& weight, std::int64_t batch, ScratchPlan& scratch)
    : context_(context),
      source_(context, weight),
      panels_(*context.isa, weight.dtype, weight.shape),
      matrix_(context, as_packed(weight)),
      batch_(batch),
      sums_stride_(round_up(rows(), matrix_.tile_rows()) + kSumsGap) {
  const std::int64_t share = ceil_divide(rows(), context.threads);
  const std::int64_t least = ceil_divide(kLeastTaskWork, std::max<std::int64_t>(1, batch * source_.width()));
  task_rows_ = round_up(std::max(least, is_streamed() ? share : std::min(share, kTaskRows)), matrix_.tile_rows());

  const std::optional<std::int64_t> packed_bytes = checked_multiply(panels_.count(), panels_.panel_bytes());
  if (!packed_bytes) fail<MemoryError>("out of memory: {} is too large to pack", to_string(weight.shape));
  packed_ = scratch.add<std::byte>(weight.packed ? 0 : *packed_bytes);
  activations_ = scratch.add<std::byte>(round_up(batch, matrix_.kernels().tile_tokens) * matrix_.token_bytes());
  sums_ = scratch.add<float>(rows() == 0 ? 0 : batch * sums_stride_);
  workspace_ = scratch.add<std::byte>(matrix_.workspace_bytes(), context.threads);
}

const std::byte* StepProduct::pack(const Launch& launch, const std::byte* weight) const {
  if (source_.layout().packed) return weight;
  std::byte* packed = packed_.in(launch);
  for_each_row(context_, panels_.count(), panels_.lanes() * source_.width(), [&](std::int64_t panel, int /*thread*/) {
    panels_.pack(source_, weight, panel, 0, source_.width(), packed + panel * panels_.panel_bytes());
  });
  return packed;
}

void StepProduct::set_input(const Launch& launch, std::int64_t sequence, const float* x) const {
  matrix_.prepare(x, activations_.in(launch), sequence, is_streamed() ? batch_ : matrix_.kernels().tile_tokens);
}

void StepProduct::multiply(const Launch& launch, const std::byte* packed) const {
  const std::int64_t row_tasks = ceil_divide(rows(), task_rows_);
  context_.for_each(ceil_divide(batch_, kTaskSequences) * row_tasks, [&](std::int64_t task, int thread) {
    const std::int64_t first_row = task % row_tasks * task_rows_;
    const std::int64_t first = task / row_tasks * kTaskSequences;
    const Block block{.weight = packed,
                      .first_row = first_row,
                      .rows = std::min(task_rows_, rows() - first_row),
                      .activations = activations_.in(launch) + first * matrix_.token_bytes(),
                      .tokens = std::min(kTaskSequences, batch_ - first),
                      .sums = sums_.in(launch) + first * sums_stride_ + first_row,
                      .sums_stride = sums_stride_};
    if (is_streamed()) {
      matrix_.multiply_streams(block);
    } else {
      matrix_.multiply_tiles(block, workspace_.in(launch, thread));
    }
  });
}

const float* StepProduct::result(const Launch& launch, std::int64_t sequence) const {
  return sums_.in(launch) + sequence * sums_stride_;
}

}  // namespace treadle::cpu_backend

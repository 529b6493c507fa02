// A task takes some panels of one KV head's rows through the keys, a block at a time, with a running softmax. The
// panels and the blocks lie at fixed positions of their sequence, so the size of a task changes no bit.

#include <cmath>

#include "backends/cpu/attention/few_queries.h"
#include "core/apply.h"

namespace treadle::cpu_backend {
namespace tiled {
namespace {

/// The queries and sums of a task stay in the second-level cache.
constexpr std::int64_t kTaskFloats = 64 << 10;
constexpr std::int64_t kLeastTaskRows = 64;
constexpr std::int64_t kTasksPerThread = 6;

class Forward final : public CpuKernel {
 public:
  Forward(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        kernels_(context.isa->attention),
        panel_(kernels_->panel),
        scorer_(context, *spec.op.as<ops::Attention>(), spec.inputs, scratch()),
        n_(scorer_.sizes()),
        result_(context, spec.outputs[0], has_values() ? HeadRows::Axes::tokens_first : HeadRows::Axes::heads_first),
        result_bytes_(extent_bytes(spec.outputs[0])),
        query_lines_(round_up(n_.head_dim, 4)),
        panel_floats_((query_lines_ + round_up(n_.value_dim, 4) + 2) * panel_) {
    if (writes_nothing(spec)) return;
    if (has_values()) few_.emplace(context, scorer_, spec.outputs[0], scratch());
    const std::int64_t rows = n_.queries * n_.group;
    const std::int64_t share = n_.batch * n_.kv_heads * rows / (context.threads * kTasksPerThread);
    const std::int64_t most = std::min(kTaskFloats / panel_floats_ * panel_, share);
    task_rows_ = round_up(ceil_divide(rows, ceil_divide(rows, std::max(most, kLeastTaskRows))), panel_);
    pieces_ = scratch().add<Piece>(Shape{n_.batch, n_.sequences + rows / task_rows_}.count());
    panels_ = scratch().add<float>(task_rows_ / panel_ * panel_floats_, context.threads);
    scores_ = scratch().add<float>(kPanelLines * panel_, context.threads);
    rows_ = TilePart(context, scratch(), panel_, std::max({n_.head_dim, n_.value_dim, kBlockKeys}));
    keys_ = TilePart(context, scratch(), std::min(kBlockKeys, n_.keys), n_.head_dim);
    values_ = TilePart(context, scratch(), std::min(kBlockKeys, n_.keys), n_.value_dim);
  }

  void launch(const Launch& launch) const override {
    scorer_.require_sequences(launch);
    clear_unclaimed(launch);
    if (few_) few_->launch(launch);
    Piece* pieces = pieces_.in(launch);
    std::int64_t count = 0;
    for (std::int64_t index = 0; index < n_.batch * n_.sequences; ++index) {
      const Sequence sequence = scorer_.sequence(launch, index);
      if (few_ && few_->takes(sequence)) continue;
      for (std::int64_t row = 0; row < sequence.queries * n_.group; row += task_rows_) pieces[count++] = {index, row};
    }
    // If it is causal, the last rows see the most keys, so they go first.
    context().for_each(count * n_.kv_heads, [&](std::int64_t task, int thread) {
      const Piece& piece = pieces[count - 1 - task / n_.kv_heads];
      const Site site{launch, scorer_.sequence(launch, piece.sequence), task % n_.kv_heads, thread};
      attend(site, scorer_.all_rows(site).part(piece.first_row, task_rows_));
    });
  }

 private:
  struct Piece {
    std::int64_t sequence;
    std::int64_t first_row;
  };

  bool has_values() const { return scorer_.has(Roles::kValues); }

  /// Writes what no task will: the scores of skipped keys, or the results of queries that are in no sequence.
  void clear_unclaimed(const Launch& launch) const {
    if (!has_values()) {
      fill_result(context(), launch.outputs[0], result_bytes_ / std::int64_t{sizeof(float)}, kHidden);
      return;
    }
    const Sequence first = n_.sequences > 0 ? scorer_.sequence(launch, 0) : Sequence{};
    const Sequence last = n_.sequences > 0 ? scorer_.sequence(launch, n_.sequences - 1) : Sequence{};
    const std::int64_t query_bytes = result_bytes_ / (n_.batch * n_.queries);
    const auto clear = [&](std::int64_t from, std::int64_t count) {
      std::fill_n(launch.outputs[0].host() + from * query_bytes, count * query_bytes, std::byte{0});
      std::fill_n(reinterpret_cast<float*>(launch.outputs[1].host()) + from * n_.heads, count * n_.heads, kHidden);
    };
    const std::int64_t end = last.first_query + last.queries;
    for (std::int64_t batch = 0; batch < n_.batch; ++batch) {
      clear(batch * n_.queries, first.first_query);
      clear(batch * n_.queries + end, n_.queries - end);
    }
  }

  /// The panel that starts at a task's `row`: its scaled queries, [head_dim][panel], and then its softmax.
  float* queries_of(const Site& site, std::int64_t row) const {
    return panels_.in(site.launch, site.thread) + row / panel_ * panel_floats_;
  }

  RunningSoftmax softmax_of(const Site& site, std::int64_t row) const {
    float* first = queries_of(site, row) + query_lines_ * panel_;
    return {first, first + panel_, first + 2 * panel_, n_.value_dim};
  }

  void attend(const Site& site, const HeadRun& rows) const {
    for (std::int64_t row = 0; row < rows.count; row += panel_) {
      const HeadRun own = rows.part(row, panel_);
      float* queries = queries_of(site, row);
      fill_zeros(queries, panel_floats_);
      std::fill_n(softmax_of(site, row).largest, panel_, kHidden);
      scorer_.read(site, Roles::kQueries, own, rows_.in(site));
      kernels_->transpose(rows_.in(site), own.count, n_.head_dim, scorer_.op().scale, false, {queries, panel_});
    }
    const Keys seen = scorer_.in_window(site, rows);
    for (std::int64_t first = seen.first / kBlockKeys * kBlockKeys; first < seen.end; first += kBlockKeys) {
      const Keys block = scorer_.unmasked(site, first, kBlockKeys).within(seen);
      if (!block.empty()) attend_block(site, rows, block);
    }
    for (std::int64_t row = 0; row < rows.count && has_values(); row += panel_) {
      finish(site, rows.part(row, panel_), softmax_of(site, row));
    }
  }

  void attend_block(const Site& site, const HeadRun& rows, Keys block) const {
    const AttentionTile scores{scores_.in(site.launch, site.thread), panel_};
    scorer_.read_keys(site, Roles::kKeys, block, keys_.in(site));
    if (has_values()) scorer_.read_keys(site, Roles::kValues, block, values_.in(site));
    // A weight of 0 would not keep out an infinite value that only another query sees.
    const bool is_safe = kernels_->is_finite(values_.in(site), block.count(), n_.value_dim);
    for (std::int64_t row = 0; row < rows.count; row += panel_) {
      const HeadRun own = rows.part(row, panel_);
      const Keys keys = scorer_.in_window(site, own).within(block);
      if (keys.empty()) continue;
      const AttentionTile key_rows = from_row(keys_.in(site), keys.first - block.first);
      if (!scorer_.score_panel(site, own, keys, queries_of(site, row), key_rows, scores, nullptr)) continue;
      if (!has_values()) {
        kernels_->transpose(scores, keys.count(), own.count, 1, false, rows_.in(site));
        result_.write(site.launch.outputs[0].host(), own, site.sequence.first_key + keys.first, keys.count(),
                      rows_.in(site));
        continue;
      }
      const RunningSoftmax softmax = softmax_of(site, row);
      const AttentionTile values = from_row(values_.in(site), keys.first - block.first);
      kernels_->weigh_panel(scores.data, keys.count(), softmax);
      (is_safe ? kernels_->multiply : kernels_->multiply_nonzero)(
          {values.data, 1, values.stride, scores, {softmax.sums, panel_}, n_.value_dim, panel_, keys.count(), true});
    }
  }

  void finish(const Site& site, const HeadRun& rows, const RunningSoftmax& softmax) const {
    const AttentionTile results = rows_.in(site);
    auto* log_totals = reinterpret_cast<float*>(site.launch.outputs[1].host());
    kernels_->transpose({softmax.sums, panel_}, n_.value_dim, rows.count, 1, false, results);
    for (std::int64_t row = 0; row < rows.count; ++row) {
      const float total = softmax.total[row];
      float* result = from_row(results, row).data;
      context().rows().scale(result, total == 0 ? 0 : 1 / total, result, n_.value_dim);
      log_totals[scorer_.row_index(rows, row)] = softmax.largest[row] + std::log(total);
    }
    result_.write(site.launch.outputs[0].host(), rows, results);
  }

  const AttentionKernels* kernels_;
  std::int64_t panel_;
  Scorer scorer_;
  ops::AttentionSizes n_;
  HeadRows result_;
  std::int64_t result_bytes_;
  std::int64_t query_lines_;
  std::int64_t panel_floats_;
  std::int64_t task_rows_ = 0;
  std::optional<FewQueries> few_;
  ScratchPlan::Part<Piece> pieces_;
  // Each thread's own.
  ScratchPlan::Part<float> panels_;
  ScratchPlan::Part<float> scores_;
  TilePart rows_;
  TilePart keys_;
  TilePart values_;
};

}  // namespace
}  // namespace tiled

std::unique_ptr<Kernel> prepare_attention(const Context& context, const NodeSpec& spec) {
  return std::make_unique<tiled::Forward>(context, spec);
}

}  // namespace treadle::cpu_backend

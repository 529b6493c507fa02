#include "backends/cpu/attention/few_queries.h"

#include <cmath>

namespace treadle::cpu_backend::tiled {
namespace {

constexpr std::int64_t kSegmentKeys = 256;

/// So many keys and values stay in the first-level cache between their reading and their use.
constexpr std::int64_t kStepKeys = 32;
static_assert(kSegmentKeys % kStepKeys == 0 && kStepKeys % kAttentionPadding == 0 && kStepKeys <= kBlockKeys);

RunningSoftmax softmax_of(AttentionTile partials, std::int64_t row, std::int64_t width) {
  float* end = from_row(partials, row + 1).data;
  return {end - 2, end - 1, from_row(partials, row).data, width};
}

}  // namespace

FewQueries::FewQueries(const Context& context, const Scorer& scorer, const Layout& result, ScratchPlan& scratch)
    : context_(context),
      kernels_(context.isa->attention),
      scorer_(scorer),
      result_(context, result),
      most_queries_(kernels_->panel / 2 / scorer.sizes().group),
      most_rows_(std::min(most_queries_, scorer.sizes().queries) * scorer.sizes().group),
      partial_stride_(round_up(result_.width(), std::max(kernels_->panel, kAttentionPadding)) + kAttentionPadding) {
  const ops::AttentionSizes& n = scorer.sizes();
  if (most_rows_ == 0 || n.heads == 0 || (n.queries > most_queries_ && !scorer.has(Roles::kQueryOffsets))) return;
  const std::int64_t segments = Shape{n.batch, n.sequences + n.keys / kSegmentKeys}.count();
  partials_ =
      scratch.add<float>(dense_layout(DType::f32, {segments, n.kv_heads, most_rows_, partial_stride_}).shape.count());
  segments_ = scratch.add<Segment>(segments);
  queries_ = TilePart(context, scratch, most_rows_, n.head_dim);
  staged_ = TilePart(context, scratch, kStepKeys, std::max(n.head_dim, n.value_dim));
  scores_ = TilePart(context, scratch, most_rows_, kStepKeys);
}

void FewQueries::launch(const Launch& launch) const {
  const ops::AttentionSizes& n = scorer_.sizes();
  Segment* segments = segments_.in(launch);
  std::int64_t count = 0;
  for (std::int64_t index = 0; index < n.batch * n.sequences; ++index) {
    const Site site{launch, scorer_.sequence(launch, index), 0, 0};
    if (site.sequence.queries == 0 || !takes(site.sequence)) continue;
    const Keys seen = scorer_.in_window(site, scorer_.all_rows(site));
    const std::int64_t first = seen.first / kSegmentKeys;
    // Even with no keys there is a result to write.
    const std::int64_t own = std::max<std::int64_t>(ceil_divide(seen.end, kSegmentKeys) - first, 1);
    for (std::int64_t i = 0; i < own; ++i) segments[count++] = {index, (first + i) * kSegmentKeys, i == 0 ? own : 0};
  }
  const auto site_of = [&](std::int64_t task, int thread) {
    return Site{launch, scorer_.sequence(launch, segments[task / n.kv_heads].sequence), task % n.kv_heads, thread};
  };
  context_.for_each(count * n.kv_heads, [&](std::int64_t task, int thread) {
    const Site site = site_of(task, thread);
    attend(site, segments[task / n.kv_heads].first_key, partials(site, task / n.kv_heads));
  });
  for_each_row(context_, count * n.kv_heads, most_rows_ * partial_stride_, [&](std::int64_t task, int thread) {
    const std::int64_t segment = task / n.kv_heads;
    if (segments[segment].leads > 0) merge(site_of(task, thread), segment, segments[segment].leads);
  });
}

AttentionTile FewQueries::partials(const Site& site, std::int64_t segment) const {
  const std::int64_t row = (segment * scorer_.sizes().kv_heads + site.kv_head) * most_rows_;
  return from_row({partials_.in(site.launch), partial_stride_}, row);
}

void FewQueries::attend(const Site& site, std::int64_t first_key, AttentionTile partials) const {
  const HeadRun rows = scorer_.all_rows(site);
  const std::int64_t width = result_.width();
  const AttentionTile queries = queries_.in(site);
  const AttentionTile staged = staged_.in(site);
  const AttentionTile scores = scores_.in(site);
  scorer_.read(site, Roles::kQueries, rows, queries);
  fill_zeros(partials.data, rows.count * partials.stride);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    float* query = from_row(queries, row).data;
    context_.rows().scale(query, scorer_.op().scale, query, scorer_.sizes().head_dim);
    *softmax_of(partials, row, width).largest = kHidden;
  }

  const Keys seen = scorer_.in_window(site, rows);
  for (std::int64_t first = first_key; first < std::min(first_key + kSegmentKeys, seen.end); first += kStepKeys) {
    const Keys keys = scorer_.unmasked(site, first, kStepKeys).within(seen);
    if (keys.empty()) continue;
    scorer_.read_keys(site, Roles::kKeys, keys, staged);
    if (!scorer_.score_rows(site, rows, keys, queries, staged, scores)) continue;
    for (std::int64_t row = 0; row < rows.count; ++row) {
      kernels_->weigh_row(from_row(scores, row).data, keys.count(), softmax_of(partials, row, width));
    }
    scorer_.read_keys(site, Roles::kValues, keys, staged);
    // A weight of 0 would not keep out an infinite value that only another query sees.
    const bool is_safe = site.sequence.queries == 1 || kernels_->is_finite(staged, keys.count(), width);
    (is_safe ? kernels_->multiply : kernels_->multiply_nonzero)(
        {scores.data, scores.stride, 1, staged, partials, rows.count, width, keys.count(), true});
  }
}

void FewQueries::merge(const Site& site, std::int64_t first_segment, std::int64_t segments) const {
  const HeadRun rows = scorer_.all_rows(site);
  const ops::AttentionSizes& n = scorer_.sizes();
  const AttentionTile merged = staged_.in(site);
  auto* log_totals = reinterpret_cast<float*>(site.launch.outputs[1].host());
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const auto part = [&](std::int64_t i) { return softmax_of(partials(site, first_segment + i), row, n.value_dim); };
    float largest = std::numeric_limits<float>::lowest();
    for (std::int64_t i = 0; i < segments; ++i) largest = std::max(largest, *part(i).largest);
    float total = 0;
    fill_zeros(merged.data, n.value_dim);
    for (std::int64_t i = 0; i < segments; ++i) {
      const float factor = std::exp(*part(i).largest - largest);
      total += factor * *part(i).total;
      kernels_->add_scaled(part(i).sums, factor, merged.data, n.value_dim);
    }
    context_.rows().scale(merged.data, total == 0 ? 0 : 1 / total, merged.data, n.value_dim);
    result_.write(site.launch.outputs[0].host(), rows.part(row, 1), merged);
    log_totals[scorer_.row_index(rows, row)] = largest + std::log(total);
  }
}

}  // namespace treadle::cpu_backend::tiled

// The weights are worked out again from the log-sum-exp, for a tile of rows against a chunk of keys at a time. Each key
// sums over the tiles in order, and each row over the chunks in order. If there are too few heads for the threads, a
// head is cut into rectangles, which run a diagonal at a time: that keeps both orders, and so every bit.

#include "backends/cpu/attention/gradient_rows.h"

namespace treadle::cpu_backend {
namespace tiled {
namespace {

constexpr std::int64_t kTileRows = 64;
constexpr std::int64_t kChunkKeys = 512;
constexpr std::int64_t kPartsPerThread = 4;
static_assert(kChunkKeys % kBlockKeys == 0);

/// One of `count` nearly equal parts.
struct Share {
  std::int64_t index;
  std::int64_t count;

  std::int64_t first(std::int64_t size, std::int64_t unit) const {
    return ceil_divide(size, unit) * index / count * unit;
  }
  std::int64_t end(std::int64_t size, std::int64_t unit) const { return Share{index + 1, count}.first(size, unit); }
};

class Backward final : public CpuKernel {
 public:
  Backward(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        kernels_(context.isa->attention),
        panel_(kernels_->panel),
        scorer_(context, spec.op.as<ops::AttentionBackward>()->forward, spec.inputs, scratch()),
        n_(scorer_.sizes()),
        out_(context, scorer_, spec, scratch()),
        arrived_input_(scorer_.op().given.count()),
        arrived_(context, spec.inputs[arrived_input_], axes_of(has_values() ? Roles::kValues : Roles::kBias)),
        query_lines_(round_up(n_.head_dim, 4)),
        panel_floats_((2 * query_lines_ + round_up(n_.value_dim, 4) + 2) * panel_) {
    if (has_values()) {
      result_.emplace(context, spec.inputs[arrived_input_ + 1]);
      means_ = scratch().add<float>(spec.inputs[arrived_input_ + 2].shape.count());
    }
    const std::int64_t chunk = std::min(kChunkKeys, n_.keys);
    panels_ = scratch().add<float>(kTileRows / panel_ * panel_floats_, context.threads);
    for (TilePart* part : {&queries_, &of_results_}) {
      *part =
          TilePart(context, scratch(), kTileRows, std::max({n_.head_dim, n_.value_dim, has_values() ? 0 : kBlockKeys}));
    }
    for (TilePart* part : {&keys_, &of_keys_}) *part = TilePart(context, scratch(), chunk, n_.head_dim);
    for (TilePart* part : {&values_, &of_values_}) *part = TilePart(context, scratch(), chunk, n_.value_dim);
    for (TilePart* part : {&weights_, &of_scores_, &cap_slopes_})
      *part = TilePart(context, scratch(), kPanelLines, kTileRows);

    // All the sequences and rectangles of a head add to the same rows of a table.
    const std::int64_t heads = n_.batch * n_.kv_heads;
    const std::int64_t parts = kPartsPerThread * context.threads;
    const bool is_even = heads % context.threads == 0 && (n_.sequences == 1 || context.threads == 1);
    if (out_.wants(Roles::kTable) || heads >= parts || is_even || n_.keys <= kChunkKeys) return;
    key_parts_ = std::min(parts, ceil_divide(n_.keys, kChunkKeys));
    row_parts_ = std::clamp<std::int64_t>(n_.queries * n_.group / (4 * kTileRows), 1, parts);
  }

  void launch(const Launch& launch) const override {
    scorer_.require_sequences(launch);
    out_.clear(launch);
    if (has_values()) find_means(launch);
    const std::int64_t together = out_.wants(Roles::kTable) ? std::max<std::int64_t>(n_.sequences, 1) : 1;
    const std::int64_t heads = n_.batch * n_.sequences / together * scorer_.kv_heads();
    for (std::int64_t diagonal = 0; diagonal < row_parts_ + key_parts_ - 1; ++diagonal) {
      context().for_each(heads * key_parts_, [&](std::int64_t task, int thread) {
        const Share keys{task / heads, key_parts_};
        const Share rows{diagonal - keys.index, row_parts_};
        if (rows.index < 0 || rows.index >= row_parts_) return;
        const std::int64_t first = task % heads / n_.kv_heads * together;
        for (std::int64_t index = first; index < first + together; ++index) {
          run_rectangle({launch, scorer_.sequence(launch, index), task % n_.kv_heads, thread}, rows, keys);
        }
      });
    }
  }

 private:
  /// What is kept of a panel of rows. Each is some lines of lanes.
  struct Panel {
    float* log_totals;
    float* means;
    float* queries;
    float* of_queries;
    float* of_results;
  };

  bool has_values() const { return scorer_.has(Roles::kValues); }

  Panel panel_of(const Site& site, std::int64_t row) const {
    float* first = panels_.in(site.launch, site.thread) + row / panel_ * panel_floats_;
    const auto line = [&](std::int64_t index) { return first + index * panel_; };
    return {line(0), line(1), line(2), line(2 + query_lines_), line(2 + 2 * query_lines_)};
  }

  /// The weighted mean of a row's weights' gradients is the product of its result and that result's gradient.
  void find_means(const Launch& launch) const {
    const std::int64_t pieces = ceil_divide(n_.heads, kTileRows);
    for_each_row(context(), n_.batch * n_.queries * pieces, n_.heads * n_.value_dim,
                 [&](std::int64_t task, int thread) {
                   const std::int64_t token = task / pieces;
                   const HeadRun heads{token / n_.queries, token % n_.queries, 0, n_.heads, 0, n_.heads};
                   const HeadRun rows = heads.part(task % pieces * kTileRows, kTileRows);
                   const Site site{launch, {}, 0, thread};
                   result_->read(launch.inputs[arrived_input_ + 1].host(), rows, queries_.in(site));
                   arrived_.read(launch.inputs[arrived_input_].host(), rows, of_results_.in(site));
                   for (std::int64_t row = 0; row < rows.count; ++row) {
                     means_.in(launch)[token * n_.heads + rows.first + row] = kernels_->dot(
                         from_row(queries_.in(site), row).data, from_row(of_results_.in(site), row).data, n_.value_dim);
                   }
                 });
  }

  void run_rectangle(const Site& site, Share row_share, Share key_share) const {
    const HeadRun all = scorer_.all_rows(site);
    const std::int64_t first_row = row_share.first(all.count, kTileRows);
    const HeadRun rows = all.part(first_row, row_share.end(all.count, kTileRows) - first_row);
    if (rows.count <= 0) return;
    const Keys seen = scorer_.in_window(site, rows);
    const std::int64_t end = key_share.end(site.sequence.keys, kChunkKeys);
    for (std::int64_t first = key_share.first(site.sequence.keys, kChunkKeys); first < end; first += kChunkKeys) {
      const Keys chunk = scorer_.unmasked(site, first, kChunkKeys).within(seen);
      if (chunk.empty()) continue;
      scorer_.read_keys(site, Roles::kKeys, chunk, keys_.in(site));
      if (has_values()) scorer_.read_keys(site, Roles::kValues, chunk, values_.in(site));
      out_.resume(site, Roles::kKeys, site.run(chunk), first_row == 0, of_keys_.in(site));
      out_.resume(site, Roles::kValues, site.run(chunk), first_row == 0, of_values_.in(site));
      for (std::int64_t row = 0; row < rows.count; row += kTileRows) run_tile(site, rows.part(row, kTileRows), chunk);
      out_.write(site, Roles::kKeys, site.run(chunk), of_keys_.in(site));
      out_.write(site, Roles::kValues, site.run(chunk), of_values_.in(site));
    }
  }

  void read_tile(const Site& site, const HeadRun& rows) const {
    const AttentionTile queries = queries_.in(site);
    scorer_.read(site, Roles::kQueries, rows, queries);
    if (has_values()) arrived_.read(site.launch.inputs[arrived_input_].host(), rows, of_results_.in(site));
    for (std::int64_t row = 0; row < rows.count; ++row) {
      float* query = from_row(queries, row).data;
      context().rows().scale(query, scorer_.op().scale, query, n_.head_dim);
    }
    for (std::int64_t row = 0; row < rows.count; row += panel_) {
      const HeadRun own = rows.part(row, panel_);
      const Panel panel = panel_of(site, row);
      fill_zeros(panel.log_totals, panel_floats_);
      kernels_->transpose(from_row(queries, row), own.count, n_.head_dim, 1, false, {panel.queries, panel_});
      if (!has_values()) continue;
      kernels_->transpose(from_row(of_results_.in(site), row), own.count, n_.value_dim, 1, false,
                          {panel.of_results, panel_});
      const auto* log_totals = reinterpret_cast<const float*>(site.launch.inputs[arrived_input_ + 2].host());
      for (std::int64_t lane = 0; lane < own.count; ++lane) {
        const std::int64_t index = scorer_.row_index(own, lane);
        panel.log_totals[lane] = log_totals[index];
        panel.means[lane] = means_.in(site.launch)[index];
      }
    }
  }

  void run_tile(const Site& site, const HeadRun& rows, Keys chunk) const {
    const Keys window = scorer_.in_window(site, rows);
    const Keys seen = window.within(chunk);
    if (seen.empty()) return;
    read_tile(site, rows);
    for (std::int64_t first = seen.first / kBlockKeys * kBlockKeys; first < seen.end; first += kBlockKeys) {
      const Keys block = scorer_.unmasked(site, first, kBlockKeys).within(seen);
      if (!block.empty()) run_block(site, rows, block, chunk.first);
    }
    if (!out_.wants(Roles::kQueries)) return;
    const AttentionTile so_far = queries_.in(site);
    out_.resume(site, Roles::kQueries, rows, window.first >= chunk.first, so_far);
    for (std::int64_t row = 0; row < rows.count; row += panel_) {
      kernels_->transpose({panel_of(site, row).of_queries, panel_}, n_.head_dim, rows.part(row, panel_).count,
                          scorer_.op().scale, true, from_row(so_far, row));
    }
    out_.write(site, Roles::kQueries, rows, so_far);
  }

  void run_block(const Site& site, const HeadRun& rows, Keys block, std::int64_t first_staged) const {
    const AttentionTile weights = weights_.in(site);
    const AttentionTile of_scores = of_scores_.in(site);
    bool sees_any = false;
    for (std::int64_t row = 0; row < rows.count; row += panel_) {
      const HeadRun own = rows.part(row, panel_);
      Keys keys = scorer_.in_window(site, own).within(block);
      const std::int64_t at = (keys.first - block.first) * weights.stride + row;
      if (keys.empty() || !run_panel(site, own, keys, panel_of(site, row), at, keys.first - first_staged)) {
        keys = {block.first, block.first};
      }
      sees_any = sees_any || !keys.empty();
      for (const Keys rest : {Keys{block.first, keys.first}, Keys{keys.end, block.end}}) {
        for (std::int64_t line = rest.first - block.first; line < rest.end - block.first; ++line) {
          fill_zeros(from_row(weights, line).data + row, panel_);
          fill_zeros(from_row(of_scores, line).data + row, panel_);
        }
      }
    }
    const auto add_product = [&](int role, AttentionTile by_key, const TilePart& by_row, const TilePart& sums,
                                 std::int64_t width) {
      if (!sees_any || !out_.wants(role)) return;
      kernels_->multiply({by_key.data, by_key.stride, 1, by_row.in(site),
                          from_row(sums.in(site), block.first - first_staged), block.count(), width, rows.count, true});
    };
    add_product(Roles::kValues, weights, of_results_, of_values_, n_.value_dim);
    add_product(Roles::kKeys, of_scores, queries_, of_keys_, n_.head_dim);
  }

  /// Leaves the weights, and the gradients of the products of queries and keys, `at` so many floats into their tiles.
  /// The keys start at row `staged` of the chunk's. Returns false if all are hidden.
  bool run_panel(const Site& site, const HeadRun& rows, Keys keys, const Panel& panel, std::int64_t at,
                 std::int64_t staged) const {
    const std::int64_t stride = weights_.in(site).stride;
    const AttentionTile weights{weights_.in(site).data + at, stride};
    const AttentionTile of_scores{of_scores_.in(site).data + at, stride};
    const AttentionTile key_rows = from_row(keys_.in(site), staged);
    float* cap_slopes = cap_slopes_.in(site).data;
    if (!scorer_.score_panel(site, rows, keys, panel.queries, key_rows, weights, cap_slopes)) return false;
    if (has_values()) {
      const AttentionTile values = from_row(values_.in(site), staged);
      kernels_->multiply({values.data,
                          values.stride,
                          1,
                          {panel.of_results, panel_},
                          of_scores,
                          keys.count(),
                          panel_,
                          n_.value_dim,
                          false});
      kernels_->differentiate(weights, of_scores.data, keys.count(), panel.log_totals, panel.means);
    } else {
      const AttentionTile by_row = of_results_.in(site);
      arrived_.read(site.launch.inputs[arrived_input_].host(), rows, site.sequence.first_key + keys.first, keys.count(),
                    by_row);
      kernels_->transpose(by_row, rows.count, keys.count(), 1, false, of_scores);
      for (std::int64_t line = 0; line < keys.count(); ++line) {
        for (std::int64_t i = line * stride; i < line * stride + rows.count; ++i) {
          if (weights.data[i] == kHidden) of_scores.data[i] = 0;
        }
      }
    }
    out_.add_to_terms(site, rows, keys, of_scores);
    if (scorer_.op().soft_cap != 0) kernels_->uncap(of_scores, keys.count(), cap_slopes);
    if (out_.wants(Roles::kQueries)) {
      kernels_->multiply({key_rows.data,
                          1,
                          key_rows.stride,
                          of_scores,
                          {panel.of_queries, panel_},
                          n_.head_dim,
                          panel_,
                          keys.count(),
                          true});
    }
    return true;
  }

  const AttentionKernels* kernels_;
  std::int64_t panel_;
  Scorer scorer_;
  ops::AttentionSizes n_;
  GradientRows out_;
  /// The gradient of the forward op's first result, which that op's results follow.
  int arrived_input_;
  HeadRows arrived_;
  std::optional<HeadRows> result_;
  std::int64_t query_lines_;
  std::int64_t panel_floats_;
  std::int64_t row_parts_ = 1;
  std::int64_t key_parts_ = 1;
  ScratchPlan::Part<float> means_;
  // Each thread's own: for a tile of rows, for a chunk of keys, and [key of a block][row of a tile].
  ScratchPlan::Part<float> panels_;
  TilePart queries_, of_results_;
  TilePart keys_, values_, of_keys_, of_values_;
  TilePart weights_, of_scores_, cap_slopes_;
};

}  // namespace
}  // namespace tiled

std::unique_ptr<Kernel> prepare_attention_backward(const Context& context, const NodeSpec& spec) {
  return std::make_unique<tiled::Backward>(context, spec);
}

}  // namespace treadle::cpu_backend

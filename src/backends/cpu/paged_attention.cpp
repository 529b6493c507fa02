// Paged attention. The rows of a task are some neighbouring tokens times the query heads that share one KV head, so
// that each key is fetched once for all of them. A row's result is its segments' partials, merged in order; whether one
// thread computes those or several do changes no bit.

#include "backends/cpu/isa/paged_attention.h"

#include <numeric>

#include "backends/cpu/panels.h"
#include "backends/cpu/places.h"

namespace treadle::cpu_backend {
namespace {

using In = ops::PagedInputs;

constexpr std::int64_t kRunPositions = 64;
constexpr std::int64_t kRunRows = 192;
static_assert(kSegmentKeys % kRunPositions == 0);

// With no more tokens than this there may be too few tasks, and then the keys are split over threads as well.
constexpr std::int64_t kMostSplitTokens = 4;

/// Neighbouring tokens of one sequence whose keys all start in one segment, and all end in one.
struct Run {
  std::int64_t first_token;
  std::int64_t tokens;
  std::int64_t sequence;
  /// The first and the last position that any of them sees.
  std::int64_t first_position;
  std::int64_t last_position;

  std::int64_t first_segment() const { return first_position / kSegmentKeys; }
  std::int64_t segments() const { return last_position / kSegmentKeys + 1 - first_segment(); }
};

class Attention final : public CpuKernel {
 public:
  Attention(const Context& context, const NodeSpec& spec)
      : CpuKernel(context),
        spec_(spec),
        kernels_(&context.isa->paged_attention(spec.inputs[In::kKeyPages].dtype)),
        op_(*spec.op.as<ops::PagedAttention>()),
        queries_(context, spec.inputs[ops::PagedAttention::kQueries]),
        output_(context, spec.outputs[0]),
        head_dim_(queries_.width()),
        heads_(queries_.layout().shape[1]),
        kv_heads_(spec.inputs[In::kKeyPages].shape[1]),
        group_(std::max<std::int64_t>(heads_ / kv_heads_, 1)),
        partial_size_(PartialLayout::kValues + round_up(head_dim_, kStep)) {
    const Layout& pages = spec.inputs[In::kKeyPages];
    const Panels keys(*context.isa, pages.dtype, pages.shape);
    key_page_bytes_ = kPageTokens / keys.lanes() * keys.panel_bytes();
    value_page_bytes_ = stored_bytes(pages.dtype, kPageTokens * head_dim_);

    const std::int64_t tokens = queries_.layout().shape[0];
    while (run_tokens_ > 1 && run_tokens_ * group_ > kRunRows) run_tokens_ /= 2;
    const std::int64_t rows = round_up(std::min(tokens, run_tokens_) * group_, kernels_->tile_rows);
    const std::int64_t segments = ceil_divide(spec.inputs[In::kPageTable].shape[1], kSegmentPages);
    runs_ = scratch().add<Run>(tokens);
    tiles_ = scratch().add<float>(rows * head_dim_, context.threads);
    visible_ = scratch().add<KeyRange>(kernels_->tile_rows, context.threads);
    biases_ = scratch().add<DistanceBias>(kernels_->tile_rows, context.threads);
    latest_ = scratch().add<float>(kernels_->tile_rows * partial_size_, context.threads);
    merged_ = scratch().add<float>(rows * partial_size_, context.threads);
    if (context.threads > 1 && tokens <= kMostSplitTokens) {
      may_split_ = true;
      split_ = scratch().add<float>(tokens * heads_ * segments * partial_size_);
    }
  }

  void launch(const Launch& launch) const override {
    const Places places(spec_, launch);
    const std::span<const Run> runs = find_runs(launch, places);
    const std::int64_t items = std::ssize(runs) * kv_heads_;
    std::int64_t segments = 0;
    for (const Run& run : runs) segments = std::max(segments, run.segments());
    const std::int64_t threads = context().threads;
    const std::int64_t parts = may_split_ ? std::min(segments, threads / std::gcd(items, threads)) : 1;
    if (parts > 1) {
      attend_split(launch, places, runs, segments, parts);
      return;
    }
    // The last tokens of each half see the most keys, so they go first.
    context().for_each_in_shares(items, 2, [&](std::int64_t index, int thread) {
      const std::int64_t item = (items + items / 2 - 1 - index) % items;
      const Task task{launch, places, runs[item / kv_heads_], item % kv_heads_, thread};
      float* merged = merged_.in(launch, thread);
      attend(task, 0, task.run.segments(), merged, 0);
      for (std::int64_t row = 0; row < task.run.tokens * group_; ++row) finish(task, row, merged + row * partial_size_);
    });
  }

 private:
  struct Task {
    const Launch& launch;
    const Places& places;
    const Run& run;
    std::int64_t kv_head;
    int thread;
  };

  std::span<const Run> find_runs(const Launch& launch, const Places& places) const {
    Run* runs = runs_.in(launch);
    std::size_t count = 0;
    const std::int64_t tokens = places.tokens();
    for (std::int64_t token = 0; token < tokens; ++token) {
      places.require_token(token);
      const std::int64_t position = places.position(token);
      const Run alone{token, 1, places.sequence(token), op_.first_seen(position), position};
      Run* last = count > 0 ? &runs[count - 1] : nullptr;
      if (last != nullptr && last->sequence == alone.sequence && last->tokens < run_tokens_ &&
          last->last_position / kRunPositions == alone.last_position / kRunPositions &&
          last->first_segment() == alone.first_segment()) {
        ++last->tokens;
        last->first_position = std::min(last->first_position, alone.first_position);
        last->last_position = std::max(last->last_position, alone.last_position);
      } else {
        runs[count++] = alone;
      }
    }
    for (const Run& run : std::span(runs, count))
      places.require_pages(run.sequence, run.first_position / kPageTokens, run.last_position / kPageTokens);
    return {runs, count};
  }

  void attend_split(const Launch& launch, const Places& places, std::span<const Run> runs, std::int64_t segments,
                    std::int64_t parts) const {
    // [run][KV head][segment][row]
    const auto partials_of = [&](const Task& task) {
      const std::int64_t rows = task.run.first_token * heads_ + task.kv_head * task.run.tokens * group_;
      return split_.in(launch) + rows * segments * partial_size_;
    };
    const auto task_of = [&](std::int64_t item, int thread) {
      return Task{launch, places, runs[item / kv_heads_], item % kv_heads_, thread};
    };
    const std::int64_t items = std::ssize(runs) * kv_heads_;
    context().for_each(items * parts, [&](std::int64_t index, int thread) {
      const Task task = task_of(index % items, thread);
      const std::int64_t part = index / items;
      attend(task, task.run.segments() * part / parts, task.run.segments() * (part + 1) / parts, partials_of(task),
             task.run.tokens * group_ * partial_size_);
    });
    for_each_row(context(), items, group_ * segments * head_dim_, [&](std::int64_t item, int thread) {
      const Task task = task_of(item, thread);
      const std::int64_t rows = task.run.tokens * group_;
      for (std::int64_t row = 0; row < rows; ++row) {
        float* merged = partials_of(task) + row * partial_size_;
        for (std::int64_t segment = 1; segment < task.run.segments(); ++segment) {
          kernels_->merge(merged, merged + segment * rows * partial_size_, head_dim_);
        }
        finish(task, row, merged);
      }
    });
  }

  Span span_of(const Task& task, std::int64_t row) const {
    return {(task.run.first_token + row / group_) * heads_ + task.kv_head * group_ + row % group_, 0, head_dim_};
  }

  /// The task's scaled queries, as [tile][channel][row of the tile].
  const float* gather_queries(const Task& task) const {
    const std::int64_t tile_rows = kernels_->tile_rows;
    float* tiles = tiles_.in(task.launch, task.thread);
    for (std::int64_t row = 0; row < task.run.tokens * group_; ++row) {
      const float* query = queries_.read(task.launch.inputs[ops::PagedAttention::kQueries].host(), span_of(task, row),
                                         latest_.in(task.launch, task.thread));
      float* column = tiles + row / tile_rows * tile_rows * head_dim_ + row % tile_rows;
      for (std::int64_t channel = 0; channel < head_dim_; ++channel)
        column[channel * tile_rows] = query[channel] * op_.scale;
    }
    return tiles;
  }

  /// The pages that the task reads of the segment that starts at position `start`, from the keys or from the values.
  Prefetch pages_of(const Task& task, std::int64_t start, int input) const {
    const std::int64_t first = std::max(start, task.run.first_position) / kPageTokens;
    const std::int64_t last = std::min(start + kSegmentKeys - 1, task.run.last_position) / kPageTokens;
    Prefetch pages{.count = static_cast<int>(last + 1 - first),
                   .bytes = input == In::kKeyPages ? key_page_bytes_ : value_page_bytes_};
    for (int i = 0; i < pages.count; ++i) {
      const std::int64_t page = task.places.page(task.run.sequence, first + i);
      pages.streams[i] = task.launch.inputs[input].host() + (page * kv_heads_ + task.kv_head) * pages.bytes;
    }
    return pages;
  }

  /// Tells `call` what its rows, which are the task's from `first_row` on, see of the segment that starts at `start`.
  void describe_rows(const Task& task, std::int64_t first_row, std::int64_t start, SegmentCall& call) const {
    constexpr int kBias = ops::PagedAttention::kDistanceBias;
    KeyRange* visible = visible_.in(task.launch, task.thread);
    DistanceBias* biases = std::ssize(spec_.inputs) > kBias ? biases_.in(task.launch, task.thread) : nullptr;
    for (int row = 0; row < call.rows; ++row) {
      const std::int64_t position = task.places.position(task.run.first_token + (first_row + row) / group_);
      visible[row] = {std::max(op_.first_seen(position), start) - start, std::min(kSegmentKeys, position + 1 - start)};
      if (biases == nullptr) continue;
      const Layout& table = spec_.inputs[kBias];
      const std::int64_t head = span_of(task, first_row + row).row % heads_;
      biases[row] = {reinterpret_cast<const float*>(task.launch.inputs[kBias].host()) + head * table.strides[0],
                     table.strides[1], table.shape[1] - 1, position - start};
    }
    call.visible = visible;
    call.biases = biases;
  }

  /// Leaves each segment's partials `segment_stride` apart or, if that is 0, merges them all into the first's.
  /// Segments are counted from the run's first.
  void attend(const Task& task, std::int64_t first_segment, std::int64_t end_segment, float* partials,
              std::int64_t segment_stride) const {
    const float* queries = gather_queries(task);
    const std::int64_t rows = task.run.tokens * group_;
    float* latest = latest_.in(task.launch, task.thread);
    for (std::int64_t segment = first_segment; segment < end_segment; ++segment) {
      const std::int64_t start = (task.run.first_segment() + segment) * kSegmentKeys;
      SegmentCall call{.head_dim = head_dim_, .soft_cap = op_.soft_cap, .partial_stride = partial_size_};
      call.during_keys = pages_of(task, start, In::kValuePages);
      if (segment + 1 < end_segment) call.during_values = pages_of(task, start + kSegmentKeys, In::kKeyPages);
      const Prefetch keys = pages_of(task, start, In::kKeyPages);
      const std::int64_t unseen_pages = (std::max(start, task.run.first_position) - start) / kPageTokens;
      std::copy_n(keys.streams, keys.count, call.keys + unseen_pages);
      std::copy_n(call.during_keys.streams, keys.count, call.values + unseen_pages);

      const bool merges = segment_stride == 0 && segment > 0;
      for (std::int64_t first = 0; first < rows; first += kernels_->tile_rows) {
        float* own = partials + segment * segment_stride + first * partial_size_;
        call.queries = queries + first * head_dim_;
        call.rows = static_cast<int>(std::min<std::int64_t>(kernels_->tile_rows, rows - first));
        call.partials = merges ? latest : own;
        describe_rows(task, first, start, call);
        kernels_->attend(call);
        call.during_keys.count = call.during_values.count = 0;
        for (std::int64_t row = 0; merges && row < call.rows; ++row) {
          kernels_->merge(own + row * partial_size_, latest + row * partial_size_, head_dim_);
        }
      }
    }
  }

  void finish(const Task& task, std::int64_t row, float* partial) const {
    float* values = partial + PartialLayout::kValues;
    float* result = output_.target(task.launch.outputs[0].host(), span_of(task, row), values);
    context().rows().scale(values, 1 / partial[PartialLayout::kTotal], result, head_dim_);
    output_.write(task.launch.outputs[0].host(), span_of(task, row), result);
  }

  NodeSpec spec_;
  const PagedAttentionKernels* kernels_;
  ops::PagedAttention op_;
  Rows queries_;
  Rows output_;
  std::int64_t head_dim_;
  std::int64_t heads_;
  std::int64_t kv_heads_;
  std::int64_t group_;
  std::int64_t partial_size_;
  std::int64_t key_page_bytes_ = 0;
  std::int64_t value_page_bytes_ = 0;
  std::int64_t run_tokens_ = kRunPositions;
  bool may_split_ = false;
  ScratchPlan::Part<Run> runs_;
  ScratchPlan::Part<float> split_;
  // Each thread's own.
  ScratchPlan::Part<float> tiles_;
  ScratchPlan::Part<KeyRange> visible_;
  ScratchPlan::Part<DistanceBias> biases_;
  ScratchPlan::Part<float> latest_;
  ScratchPlan::Part<float> merged_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_paged_attention(const Context& context, const NodeSpec& spec) {
  return std::make_unique<Attention>(context, spec);
}

}  // namespace treadle::cpu_backend

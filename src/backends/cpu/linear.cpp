// linear and fused_linear: prepare each token's activations once, then hand out blocks of the outputs.

#include <optional>
#include <vector>

#include "backends/cpu/factor.h"
#include "backends/cpu/isa/elementwise.h"
#include "backends/cpu/matmul.h"
#include "backends/cpu/matrix.h"
#include "backends/cpu/norm.h"

namespace treadle::cpu_backend {
namespace {

using ops::Arithmetic;
using ops::kAbsent;

// A block's sums and one chunk of its activations fit the second-level cache.
constexpr std::int64_t kBlockRows = 256;
constexpr std::int64_t kBlockTokens = 11 * kTokenUnit;

// Up to this width of the input, the copies around a product are worth avoiding.
constexpr std::int64_t kShallowWidth = 2304;

// In place, a block of weights stays in the second-level cache while enough tokens pass over it to pay for its coming.
// Cores with wider vectors have larger caches.
constexpr std::int64_t kInPlaceLaneBytes = 36 << 10;
constexpr std::int64_t kInPlaceTokens = 128;

/// Cuts rows into tasks of whole units, and returns their bounds. Long tasks run fastest, and short ones at the end let
/// the threads finish together.
std::vector<std::int64_t> shrinking_tasks(std::int64_t rows, std::int64_t unit, std::int64_t least, std::int64_t most,
                                          int threads) {
  std::vector<std::int64_t> bounds{0};
  while (bounds.back() < rows) {
    const std::int64_t share = round_up(ceil_divide(rows - bounds.back(), threads), unit);
    const std::int64_t size = std::min(most, share < 3 * least ? share : share * 3 / 4 / least * least);
    for (int task = 0; task < threads && bounds.back() < rows; ++task)
      bounds.push_back(std::min(rows, bounds.back() + size));
  }
  return bounds;
}

/// Whether tiles can work on the rows where they lie. Rows that are whole pages apart would fight for a few cache sets.
bool suits_tiles(const Rows& rows, std::int64_t unit) {
  const Layout& layout = rows.layout();
  return layout.dtype == DType::f32 && is_dense(layout) && rows.width() % unit == 0 &&
         rows.bytes(rows.width()) % 4096 != 0;
}

class Linear final : public CpuKernel {
 public:
  Linear(const Context& context, const NodeSpec& spec, const ops::FusedLinear& op)
      : CpuKernel(context), input_(context, spec.inputs[0]) {
    if (op.normalized) norm_ = op.norm;
    const std::int64_t tokens = row_count(spec.inputs[0]);
    for (std::size_t index = 0; index < op.products.size(); ++index) {
      const ops::Product& product = op.products[index];
      const std::size_t weight = add_weight(spec, product.weight, tokens);
      const std::size_t up = product.up != kAbsent ? add_weight(spec, product.up, tokens) : weight;
      outputs_.push_back({product, Rows(context, spec.outputs[index]), weight, up, all_rows_});
      all_rows_ += round_up(outputs_.back().rows.width(), weights_[weight].matrix.lanes());
    }
    const Matrix& any = weights_[0].matrix;
    const std::int64_t stream_rows = any.streaming().task_panels * any.lanes();
    stream_tasks_ = shrinking_tasks(all_rows_, any.lanes(), stream_rows, kStreamedRows, context.threads);
    tile_tasks_ = shrinking_tasks(all_rows_, any.lanes(), round_up(kBlockRows / 4, any.tile_rows()),
                                  kBlockRows / any.tile_rows() * any.tile_rows(), context.threads);
    sums_in_results_ = can_sum_in_results();
    if (const std::int64_t most = in_place_rows(); most > 0) {
      in_place_tasks_ = shrinking_tasks(all_rows_, any.lanes(), any.tile_rows(), most, context.threads);
    }
    std::int64_t workspace_bytes = 0;
    for (const Weight& weight : weights_) workspace_bytes = std::max(workspace_bytes, weight.matrix.workspace_bytes());
    sums_size_ =
        std::max(std::min<std::int64_t>(tokens, any.streaming().most_tokens) * std::min(all_rows_, kStreamedRows),
                 std::min(tokens, kBlockTokens) * std::min(all_rows_, kBlockRows));
    row_ = scratch().add<float>(input_.width(), context.threads);
    workspace_ = scratch().add<std::byte>(workspace_bytes, context.threads);
    sums_ = scratch().add<float>(2 * sums_size_, context.threads);
  }

  void launch(const Launch& launch) const override {
    const std::int64_t tokens = live_rows(launch, input_.layout());
    if (tokens == 0) return;
    const bool streamed =
        std::ranges::all_of(weights_, [&](const Weight& weight) { return weight.matrix.streams(tokens); });
    const bool in_place = tokens >= kInPlaceTokens && !in_place_tasks_.empty();
    if (!in_place) prepare_activations(launch, tokens, streamed);

    const std::vector<std::int64_t>& bounds = streamed ? stream_tasks_ : in_place ? in_place_tasks_ : tile_tasks_;
    const std::int64_t row_blocks = std::ssize(bounds) - 1;
    // With no room of their own to fit, longer blocks fetch each weight less often. But a single one has no shares.
    const bool lengthens = sums_in_results_ && row_blocks >= 2 * context().threads && tokens > 2 * kBlockTokens;
    const std::int64_t most = lengthens ? 2 * kBlockTokens : kBlockTokens;
    const std::int64_t block_tokens = round_up(ceil_divide(tokens, ceil_divide(tokens, most)), kTokenUnit);
    const std::int64_t token_blocks = ceil_divide(tokens, block_tokens);
    context().for_each_in_shares(token_blocks * row_blocks, token_blocks, [&](std::int64_t index, int thread) {
      Task task{.first_token = index / row_blocks * block_tokens, .streamed = streamed, .thread = thread};
      task.tokens = std::min(block_tokens, tokens - task.first_token);
      for (task.output = 0; task.output < outputs_.size(); ++task.output) {
        const Output& output = outputs_[task.output];
        task.first_row = std::max<std::int64_t>(bounds[index % row_blocks] - output.first_row, 0);
        task.rows = std::min(bounds[index % row_blocks + 1] - output.first_row, output.rows.width()) - task.first_row;
        if (task.rows > 0) in_place ? compute_in_place(launch, task) : compute(launch, task);
      }
    });
  }

 private:
  struct Weight {
    int input;
    Matrix matrix;
    ScratchPlan::Part<std::byte> activations;
    /// False if an earlier weight takes its activations in the same form.
    bool prepares;
  };

  struct Output {
    ops::Product product;
    Rows rows;
    // Indices into weights_.
    std::size_t weight;
    std::size_t up;
    /// Tasks number the rows of all outputs in one sequence.
    std::int64_t first_row;
  };

  struct Task {
    std::size_t output;
    std::int64_t first_row;
    std::int64_t rows;
    std::int64_t first_token;
    std::int64_t tokens;
    bool streamed;
    int thread;
  };

  std::size_t add_weight(const NodeSpec& spec, int input, std::int64_t tokens) {
    const Matrix matrix(context(), spec.inputs[input]);
    all_packed_ = all_packed_ && matrix.is_packed();
    const auto alike = std::ranges::find_if(
        weights_, [&](const Weight& other) { return other.matrix.kernels().prepare == matrix.kernels().prepare; });
    const bool is_new = alike == weights_.end();
    const std::int64_t bytes = round_up(tokens, matrix.kernels().tile_tokens) * matrix.token_bytes();
    weights_.push_back({input, matrix, is_new ? scratch().add<std::byte>(bytes) : alike->activations, is_new});
    return weights_.size() - 1;
  }

  /// Whether the products are so shallow that a copy of their sums would count, and can do without one.
  bool can_sum_in_results() const {
    return !norm_ && all_packed_ && input_.width() <= kShallowWidth &&
           std::ranges::all_of(outputs_, [&](const Output& output) {
             return output.product.up == kAbsent && suits_tiles(output.rows, weights_[0].matrix.lanes());
           });
  }

  /// The most rows of a task that copies neither factor, or 0 if there can be none.
  std::int64_t in_place_rows() const {
    const auto is_f32 = [](const Weight& weight) { return weight.matrix.kernels().multiply_in_place != nullptr; };
    if (!sums_in_results_ || !suits_tiles(input_, kStep) || !std::ranges::all_of(weights_, is_f32)) return 0;
    const std::int64_t unit = weights_[0].matrix.tile_rows();
    const std::int64_t fitting = kInPlaceLaneBytes * weights_[0].matrix.lanes() / input_.bytes(input_.width());
    return std::min(kBlockRows, fitting) / unit * unit;
  }

  void prepare_activations(const Launch& launch, std::int64_t tokens, bool streamed) const {
    // A tile's tokens share cache lines, so one thread writes them all.
    const std::int64_t width = input_.width();
    const std::int64_t tile_tokens = weights_[0].matrix.kernels().tile_tokens;
    for_each_row(context(), ceil_divide(tokens, tile_tokens), tile_tokens * width, [&](std::int64_t tile, int thread) {
      float* buffer = row_.in(launch, thread);
      for (std::int64_t token = tile * tile_tokens; token < std::min(tokens, (tile + 1) * tile_tokens); ++token) {
        const float* x = input_.read(launch.inputs[0].host(), {token, 0, width}, buffer);
        if (norm_) normalize(*context().isa, *norm_, launch, x, buffer, width);
        for (const Weight& weight : weights_) {
          if (!weight.prepares) continue;
          weight.matrix.prepare(norm_ ? buffer : x, weight.activations.in(launch), token,
                                streamed ? tokens : weight.matrix.kernels().tile_tokens);
        }
      }
    });
  }

  float* sums_of(const Launch& launch, const Task& task) const {
    if (!sums_in_results_ || task.streamed) return sums_.in(launch, task.thread);
    const Span first{task.first_token, task.first_row, task.rows};
    return outputs_[task.output].rows.target(launch.outputs[task.output].host(), first, nullptr);
  }

  std::int64_t sums_stride(const Task& task) const {
    if (sums_in_results_ && !task.streamed) return outputs_[task.output].rows.width();
    return round_up(task.rows, weights_[0].matrix.lanes());
  }

  void multiply(const Launch& launch, const Task& task, const Weight& weight, float* sums) const {
    const Block block{.weight = launch.inputs[weight.input].host(),
                      .first_row = task.first_row,
                      .rows = task.rows,
                      .activations = weight.activations.in(launch) + task.first_token * weight.matrix.token_bytes(),
                      .tokens = task.tokens,
                      .sums = sums,
                      .sums_stride = sums_stride(task)};
    if (task.streamed) {
      weight.matrix.multiply_streams(block);
    } else {
      weight.matrix.multiply_tiles(block, workspace_.in(launch, task.thread));
    }
  }

  void compute(const Launch& launch, const Task& task) const {
    const Output& output = outputs_[task.output];
    float* sums = sums_of(launch, task);
    float* up_sums = output.product.up != kAbsent ? sums + sums_size_ : nullptr;
    multiply(launch, task, weights_[output.weight], sums);
    if (up_sums != nullptr) multiply(launch, task, weights_[output.up], up_sums);
    finish_all(launch, task, sums, up_sums);
  }

  /// Each tile of tokens is finished while its sums are in the first-level cache.
  void compute_in_place(const Launch& launch, Task task) const {
    const Weight& weight = weights_[outputs_[task.output].weight];
    const ProductKernels& kernels = weight.matrix.kernels();
    const std::int64_t width = input_.width();
    for (const std::int64_t end = task.first_token + task.tokens; task.first_token < end;
         task.first_token += task.tokens) {
      task.tokens = std::min<std::int64_t>(kernels.tile_tokens, end - task.first_token);
      float* sums = sums_of(launch, task);
      kernels.multiply_in_place({.weights = launch.inputs[weight.input].host() + input_.bytes(task.first_row * width),
                                 .panels = task.rows / weight.matrix.lanes(),
                                 .steps = width / kStep,
                                 .x = floats_of(launch, 0) + task.first_token * width,
                                 .tokens = task.tokens,
                                 .sums = sums,
                                 .sums_stride = sums_stride(task)});
      finish_all(launch, task, sums, nullptr);
    }
  }

  void finish_all(const Launch& launch, const Task& task, float* sums, const float* up_sums) const {
    const std::int64_t stride = sums_stride(task);
    for (std::int64_t token = 0; token < task.tokens; ++token) {
      finish(launch, task.output, {task.first_token + token, task.first_row, task.rows}, sums + token * stride,
             up_sums != nullptr ? up_sums + token * stride : nullptr);
    }
  }

  /// The fused stages, by the same loops as the ops that they stand for.
  void finish(const Launch& launch, std::size_t index, Span span, float* sums, const float* up_sums) const {
    const ElementwiseKernels& kernels = *context().isa->elementwise;
    const Output& output = outputs_[index];
    const ops::Product& product = output.product;
    std::byte* base = launch.outputs[index].host();
    float* result = output.rows.target(base, span, sums);
    const float* value = sums;
    const auto combine = [&](Arithmetic arithmetic, int input, std::int64_t row, float* out) {
      if (input == kAbsent) return;
      kernels.combine(arithmetic, value, floats_of(launch, input) + row * output.rows.width() + span.first, out,
                      span.count);
      value = out;
    };
    // The result is not in the cache, so it is left to the last stage, which has work to do while it waits.
    combine(Arithmetic::multiply, product.scale, 0, sums);
    combine(Arithmetic::add, product.bias, 0, product.activated || product.residual != kAbsent ? sums : result);
    if (product.activated) {
      kernels.activate(product.activation, value, up_sums, result, span.count);
      value = result;
    }
    combine(Arithmetic::add, product.residual, span.row, result);
    output.rows.write(base, span, value);
  }

  Rows input_;
  std::optional<ops::AffineNorm> norm_;
  std::vector<Weight> weights_;
  std::vector<Output> outputs_;
  std::int64_t all_rows_ = 0;
  std::vector<std::int64_t> stream_tasks_;
  std::vector<std::int64_t> tile_tasks_;
  /// Empty if that way cannot be taken.
  std::vector<std::int64_t> in_place_tasks_;
  bool all_packed_ = true;
  bool sums_in_results_ = false;
  std::int64_t sums_size_ = 0;
  // Each thread's own.
  ScratchPlan::Part<float> row_;
  ScratchPlan::Part<std::byte> workspace_;
  ScratchPlan::Part<float> sums_;
};

/// Whether the rows are shorter than a step, as those of an adapter in training are. matmul does not pad them to one,
/// and gives each sum the same chain of multiply-adds.
bool is_thin(const NodeSpec& spec) {
  const Layout& x = spec.inputs[0];
  const Layout& weight = spec.inputs[1];
  return !spec.has_live_rows && x.shape.rank() == 2 && x.shape[1] < kStep && x.dtype == DType::f32 &&
         weight.dtype == DType::f32 && !weight.packed;
}

}  // namespace

std::unique_ptr<Kernel> prepare_linear(const Context& context, const NodeSpec& spec) {
  const auto* fused = spec.op.as<ops::FusedLinear>();
  if (fused == nullptr && is_thin(spec)) {
    NodeSpec turned = spec;
    turned.inputs[1] = transposed(spec.inputs[1]);
    return prepare_matmul(context, turned);
  }
  return std::make_unique<Linear>(context, spec, fused != nullptr ? *fused : ops::FusedLinear{{{.weight = 1}}});
}

}  // namespace treadle::cpu_backend

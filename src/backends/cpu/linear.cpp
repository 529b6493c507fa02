// linear and fused_linear: prepare each token's activations once, then hand out blocks of the outputs.

#include <optional>
#include <vector>

#include "backends/cpu/matrix.h"
#include "backends/cpu/norm.h"

namespace treadle::cpu_backend {
namespace {

using ops::Arithmetic;
using ops::kAbsent;

constexpr std::int64_t kBlockRows = 128;
constexpr std::int64_t kBlockTokens = 11 * kTokenUnit;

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
      outputs_.push_back({product, Rows(context, spec.outputs[index]), weight, up});
    }
    std::int64_t workspace_bytes = 0;
    for (const Weight& weight : weights_) workspace_bytes = std::max(workspace_bytes, weight.matrix.workspace_bytes());
    sums_size_ = std::min(tokens, kBlockTokens) * kBlockRows;
    row_ = scratch().add<float>(input_.width(), context.threads);
    workspace_ = scratch().add<std::byte>(workspace_bytes, context.threads);
    sums_ = scratch().add<float>(2 * sums_size_, context.threads);
  }

  void launch(const Launch& launch) const override {
    const std::int64_t tokens = live_rows(launch, input_.layout());
    if (tokens == 0) return;
    const bool alone = tokens == 1 && all_packed_;
    prepare_activations(launch, tokens, alone);

    const std::int64_t token_blocks = ceil_divide(tokens, kBlockTokens);
    const std::int64_t block_tokens = round_up(ceil_divide(tokens, token_blocks), kTokenUnit);
    std::int64_t row_blocks = 0;
    for (const Output& output : outputs_) row_blocks += ceil_divide(output.rows.width(), kBlockRows);
    context().for_each(ceil_divide(tokens, block_tokens) * row_blocks, [&](std::int64_t task, int thread) {
      std::size_t index = 0;
      std::int64_t first_row = task % row_blocks * kBlockRows;
      for (; first_row >= outputs_[index].rows.width(); ++index)
        first_row -= round_up(outputs_[index].rows.width(), kBlockRows);
      const std::int64_t first_token = task / row_blocks * block_tokens;
      compute(launch, {.output = index,
                       .first_row = first_row,
                       .rows = std::min(kBlockRows, outputs_[index].rows.width() - first_row),
                       .first_token = first_token,
                       .tokens = std::min(block_tokens, tokens - first_token),
                       .alone = alone,
                       .thread = thread});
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
  };

  struct Task {
    std::size_t output;
    std::int64_t first_row;
    std::int64_t rows;
    std::int64_t first_token;
    std::int64_t tokens;
    bool alone;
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

  void prepare_activations(const Launch& launch, std::int64_t tokens, bool alone) const {
    // A tile's tokens share cache lines, so one thread writes them all.
    const std::int64_t width = input_.width();
    const std::int64_t tile_tokens = weights_[0].matrix.kernels().tile_tokens;
    for_each_row(context(), ceil_divide(tokens, tile_tokens), tile_tokens * width, [&](std::int64_t tile, int thread) {
      float* buffer = row_.in(launch, thread);
      for (std::int64_t token = tile * tile_tokens; token < std::min(tokens, (tile + 1) * tile_tokens); ++token) {
        const float* x = input_.read(launch.inputs[0].host(), {token, 0, width}, buffer);
        if (norm_) normalize(context().rows(), *norm_, launch, x, buffer, width);
        for (const Weight& weight : weights_) {
          if (weight.prepares) weight.matrix.prepare(norm_ ? buffer : x, weight.activations.in(launch), token, alone);
        }
      }
    });
  }

  void multiply(const Launch& launch, const Task& task, const Weight& weight, float* sums) const {
    const Block block{.weight = launch.inputs[weight.input].host(),
                      .first_row = task.first_row,
                      .rows = task.rows,
                      .activations = weight.activations.in(launch) + task.first_token * weight.matrix.token_bytes(),
                      .tokens = task.tokens,
                      .sums = sums,
                      .sums_stride = kBlockRows};
    if (task.alone) {
      weight.matrix.multiply_one(block);
    } else {
      weight.matrix.multiply_tiles(block, workspace_.in(launch, task.thread));
    }
  }

  void compute(const Launch& launch, const Task& task) const {
    const Output& output = outputs_[task.output];
    float* sums = sums_.in(launch, task.thread);
    float* up_sums = output.product.up != kAbsent ? sums + sums_size_ : nullptr;
    multiply(launch, task, weights_[output.weight], sums);
    if (up_sums != nullptr) multiply(launch, task, weights_[output.up], up_sums);
    for (std::int64_t token = 0; token < task.tokens; ++token) {
      finish(launch, task.output, {task.first_token + token, task.first_row, task.rows}, sums + token * kBlockRows,
             up_sums != nullptr ? up_sums + token * kBlockRows : nullptr);
    }
  }

  /// The fused stages, by the same loops as the ops that they stand for.
  void finish(const Launch& launch, std::size_t index, Span span, float* sums, const float* up_sums) const {
    const RowKernels& kernels = context().rows();
    const Output& output = outputs_[index];
    const ops::Product& product = output.product;
    std::byte* base = launch.outputs[index].host();
    float* result = output.rows.target(base, span, sums);
    const float* value = sums;
    const auto combine = [&](Arithmetic arithmetic, int input, std::int64_t row) {
      if (input == kAbsent) return;
      kernels.combine(arithmetic, value, floats_of(launch, input) + row * output.rows.width() + span.first, result,
                      span.count);
      value = result;
    };
    combine(Arithmetic::multiply, product.scale, 0);
    combine(Arithmetic::add, product.bias, 0);
    if (product.activated) {
      kernels.activate(product.activation, value, up_sums, result, span.count);
      value = result;
    }
    combine(Arithmetic::add, product.residual, span.row);
    output.rows.write(base, span, value);
  }

  Rows input_;
  std::optional<ops::AffineNorm> norm_;
  std::vector<Weight> weights_;
  std::vector<Output> outputs_;
  bool all_packed_ = true;
  std::int64_t sums_size_ = 0;
  // Each thread's own.
  ScratchPlan::Part<float> row_;
  ScratchPlan::Part<std::byte> workspace_;
  ScratchPlan::Part<float> sums_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_linear(const Context& context, const NodeSpec& spec) {
  const auto* fused = spec.op.as<ops::FusedLinear>();
  return std::make_unique<Linear>(context, spec, fused != nullptr ? *fused : ops::FusedLinear{{{.weight = 1}}});
}

}  // namespace treadle::cpu_backend

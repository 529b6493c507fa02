#include "backends/gpu/steps/products.h"

#include <limits>

#include "backends/gpu/calls/product.h"
#include "backends/gpu/calls/staging.h"
#include "backends/gpu/steps/norm.h"
#include "backends/gpu/steps/weight.h"
#include "backends/gpu/views.h"

namespace treadle::gpu {
namespace {

/// A tile's steps are cut into at most so many parts, of at least so many weights.
constexpr std::int64_t kMostParts = 8;
constexpr std::int64_t kShortestPart = 1024;

bool is_given(Operand operand) { return operand.kind != Operand::Kind::absent; }

bool has_only_bias(const Product& product) {
  return !is_given(product.scale) && !product.activation && !product.up && !is_given(product.residual);
}

}  // namespace

std::int64_t batch_size_for(std::int64_t tokens) {
  if (tokens <= kFewTokens) return tokens == 1 ? 1 : kFewTokens;
  return tokens <= kTileTokens / 2 ? kNarrowTileTokens : kTileTokens;
}

Batches consecutive(std::int64_t tokens) {
  const std::int64_t size = batch_size_for(tokens);
  return {ceil_divide(tokens, size), size};
}

std::int64_t Products::steps_of(const Layout& weight) const {
  return ceil_divide(x_.shape[-1], step_size(weight.dtype));
}

/// Enough to fill the device. It follows from the one weight alone, so that fusion changes no bit.
std::int64_t Products::parts_for(const Layout& weight) const {
  if (batches_.tokens <= kFewTokens) return 1;
  const std::int64_t room =
      recipe_.target().compute_units * (batches_.tokens == kTileTokens ? 1 : kTileTokens / kNarrowTileTokens);
  const std::int64_t tiles = std::max<std::int64_t>(batches_.count * ceil_divide(weight.shape[-2], kTileRows), 1);
  return std::clamp<std::int64_t>(std::min(room / tiles, x_.shape[-1] / kShortestPart), 1, kMostParts);
}

/// A weight of one row has no stride to lend to others.
bool Products::can_share_launch(const Layout& a, const Layout& b) const {
  return a.dtype == b.dtype && is_aligned(a, recipe_.target()) && is_aligned(b, recipe_.target()) &&
         std::min(a.shape[-2], b.shape[-2]) > 1 && parts_for(a) == parts_for(b);
}

Operand Products::stage(bool as_floats, std::int64_t steps) {
  const std::int64_t tokens = row_count(x_);
  const std::int64_t padded = round_up(steps, kRoundSteps);
  const Operand staged =
      scratch_for<std::byte>(recipe_, tokens * padded * (as_floats ? kStagedFloatStep : kStagedByteStep));
  if (x_.shape.count() == 0) return staged;

  const std::int64_t items = padded * (as_floats ? kFloatStep : kByteStep) / 4;
  if (norm_ != nullptr && !as_floats) {
    const std::int64_t groups = tokens < recipe_.target().compute_units ? groups_for(items) : 1;
    recipe_.launch({"staging.cl"}, "stage_normalized_bytes", tokens * groups,
                   {input(0), input(norm_->gain), input(norm_->shift), staged},
                   NormalizedStageCall{norm_call(norm_->norm, x_), padded, groups});
    return staged;
  }
  Factor x{x_, input(0)};
  if (norm_ != nullptr) {
    x = {dense_layout(DType::f32, x_.shape), scratch_for<float>(recipe_, x_.shape.count())};
    write_norm(recipe_, *norm_, *spec_, x.source);
  }
  recipe_.launch({"staging.cl"}, as_floats ? "stage_floats" : "stage_bytes", groups_for(tokens * items),
                 {x.source, batches_.order, staged}, StageCall{rows_of(x.layout), padded});
  return staged;
}

void Products::launch(std::span<const Product> products, Operand up_sums) {
  const Target& target = recipe_.target();
  const Product& first = products.front();
  const Layout& weight = first.weight.layout;
  const std::int64_t steps = steps_of(weight);
  if (steps > std::numeric_limits<i32>::max() / 2) return recipe_.refuse("its rows are too long");
  if (row_count(x_) > kMostStagedTokens) return recipe_.refuse("it has too many tokens");
  std::optional<Operand>& staged = is_float(weight.dtype) ? staged_floats_ : staged_bytes_;
  if (!staged) staged = stage(is_float(weight.dtype), steps);

  const View x = rows_of(x_);
  ProductCall call{.weight = weight_of(weight, target),
                   .tokens = {x.rows, x.leading},
                   .batches = batches_.count,
                   .steps = static_cast<i32>(steps),
                   .parts = static_cast<i32>(parts_for(weight)),
                   .is_gated = first.up.has_value(),
                   .activation = first.activation ? static_cast<i32>(*first.activation) : -1,
                   .dtype = static_cast<i32>(result_dtype_)};
  std::vector<Operand> operands;
  const auto take = [&](const Factor& factor, Operand bias, Operand result) {
    call.lone_scales[operands.size() / 3] = weight_of(factor.layout, target).lone_scales;
    call.outputs[operands.size() / 3] = factor.layout.shape[-2];
    operands.insert(operands.end(), {factor.source, bias, result});
  };
  const bool has_tiles = batches_.tokens > kFewTokens;
  const std::int64_t rows = has_tiles ? (first.up ? kTileRows / 2 : kTileRows) : std::int64_t{kPanelRows};
  std::int64_t shares = 0;
  for (const Product& product : products) {
    take(product.weight, product.bias, product.result);
    shares += batches_.count * ceil_divide(product.weight.layout.shape[-2], rows);
  }
  if (first.up) take(*first.up, {}, {});
  operands.resize(std::size_t{3} * kMostWeights);

  const std::int64_t tile_sums = shares * batches_.tokens * kTileRows;
  operands.insert(operands.end(),
                  {add_codebook(recipe_, weight.dtype), *staged, batches_.list, batches_.order, first.scale, up_sums,
                   first.residual, call.parts > 1 ? scratch_for<float>(recipe_, tile_sums * call.parts) : Operand{}});
  const Variant variant = weight_variant(weight, target, batches_.tokens);
  recipe_.launch(variant, has_tiles ? "multiply_tiles" : "multiply_vectors", shares * call.parts, operands, call);
  if (call.parts > 1) recipe_.launch(variant, "finish_tile_parts", groups_for(tile_sums), operands, call);
}

void Products::write() {
  for (auto next = products_.begin(); next != products_.end();) {
    const auto first = next++;
    Operand up_sums;
    if (first->up && !can_share_launch(first->weight.layout, first->up->layout)) {
      up_sums = scratch_for<float>(recipe_, row_count(x_) * first->up->layout.shape[-2]);
      const Product up{.weight = *first->up, .result = up_sums};
      launch({&up, 1});
      first->up.reset();
    } else if (has_only_bias(*first)) {
      while (next != products_.end() && next - first < kMostWeights && has_only_bias(*next) &&
             can_share_launch(first->weight.layout, next->weight.layout)) {
        ++next;
      }
    }
    launch({first, next}, up_sums);
  }
}

}  // namespace treadle::gpu

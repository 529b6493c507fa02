// linear, fused_linear and expert_linear, which all run on the same kernels.

#include "ops/linear.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "backends/gpu/calls/product.h"
#include "backends/gpu/packing.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/steps/decode.h"
#include "backends/gpu/steps/norm.h"
#include "backends/gpu/steps/weight.h"
#include "backends/gpu/views.h"
#include "compile/fused_ops.h"
#include "ops/checks.h"
#include "ops/expert_linear.h"

namespace treadle::gpu {
namespace {

/// Scratch that has an address even if there are no elements.
template <class Element>
Operand scratch_for(Recipe& recipe, std::int64_t count) {
  return recipe.scratch(std::max<std::int64_t>(count, 1) * std::int64_t{sizeof(Element)});
}

/// How the tokens are shared among groups. Without a list, each batch is the next `tokens` of them.
struct Batches {
  std::int64_t count;
  /// The most in one.
  std::int64_t tokens;
  Operand list;
  Operand order;
};

Batches consecutive(std::int64_t tokens) {
  if (tokens <= kFewTokens) return {1, tokens};
  return {ceil_divide(tokens, kTileTokens), kTileTokens};
}

Batches sorted_by_expert(Recipe& recipe, const Layout& ids, std::int64_t experts, std::int64_t tokens) {
  const std::int64_t slots = ids.shape.count();
  const RouteCall call{elements_of(ids), experts, slots / tokens + experts, tokens};
  const Batches batches{call.batches, tokens, scratch_for<Batch>(recipe, call.batches),
                        scratch_for<i64>(recipe, slots)};
  recipe.launch({"experts.cl"}, "route_sorted", experts, {input(2), batches.list, batches.order}, call);
  return batches;
}

/// The ids are input 2. Sorting pays once the slots must share experts.
Batches routed(Recipe& recipe, const Layout& ids, const Shape& weight) {
  const std::int64_t experts = ops::outer_axes(weight, 2).count();
  const std::int64_t slots = ids.shape.count();
  if (experts > 0 && slots > experts) {
    return sorted_by_expert(recipe, ids, experts, slots > experts * kFewTokens ? kTileTokens : kFewTokens);
  }
  const Batches batches{slots, 1, scratch_for<Batch>(recipe, slots)};
  recipe.launch({"experts.cl"}, "route_singly", groups_for(slots), {input(2), batches.list},
                RouteCall{elements_of(ids), experts, slots, 1});
  return batches;
}

/// What becomes of a product's sums, in this order.
struct Epilogue {
  Operand scale;
  Operand bias;
  std::optional<Activation> activation;
  Operand up;
  Operand residual;
  /// Dense.
  Operand result;
  DType dtype = DType::f32;
};

/// Writes products of one input, which is staged once for float weights and once for all others.
class Products {
 public:
  Products(Recipe& recipe, const Layout& x, Operand source, const Batches& batches)
      : recipe_(recipe), x_(rows_of(x)), source_(source), batches_(batches) {}

  void write(const Layout& weight, Operand source, const Epilogue& epilogue) {
    const std::int64_t steps = ceil_divide(x_.width, step_size(weight.dtype));
    if (steps > std::numeric_limits<i32>::max() / 2) return recipe_.refuse("its rows are too long");
    const ProductCall call{weight_of(weight, recipe_.target()),
                           {x_.rows, x_.leading},
                           batches_.count,
                           weight.shape[-2],
                           static_cast<i32>(steps),
                           epilogue.activation ? static_cast<i32>(*epilogue.activation) : -1,
                           static_cast<i32>(epilogue.dtype)};
    const bool has_tiles = batches_.tokens > kFewTokens;
    const bool has_one = batches_.tokens == 1 && call.weight.is_aligned != 0;
    const Operand activations = staged(is_float(weight.dtype), steps);
    recipe_.launch(weight_variant(weight.dtype),
                   has_tiles ? "multiply_tiles" : (has_one ? "multiply_one" : "multiply_few"),
                   call.batches * ceil_divide(call.outputs, has_tiles ? i64{kTileRows} : i64{kPanelRows}),
                   {source, add_codebook(recipe_, weight.dtype), activations, batches_.list, batches_.order,
                    epilogue.scale, epilogue.bias, epilogue.up, epilogue.residual, epilogue.result},
                   call);
  }

 private:
  Operand staged(bool as_floats, std::int64_t steps) {
    std::optional<Operand>& done = as_floats ? floats_ : bytes_;
    if (!done) {
      const std::int64_t count = x_.rows * steps;
      done = as_floats ? scratch_for<FloatStep>(recipe_, count) : scratch_for<RoundedStep>(recipe_, count);
      recipe_.launch({"staging.cl"}, as_floats ? "stage_floats" : "stage_bytes",
                     groups_for(count * (as_floats ? i64{kFloatStep} : kByteStep / 4)),
                     {source_, batches_.order, *done}, StageCall{x_, steps});
    }
    return *done;
  }

  Recipe& recipe_;
  View x_;
  Operand source_;
  Batches batches_;
  std::optional<Operand> floats_;
  std::optional<Operand> bytes_;
};

/// Input 0 times a weight, with no epilogue.
void write_plain(Recipe& recipe, const NodeSpec& spec, const Batches& batches, const Layout& weight, Operand source) {
  Products(recipe, spec.inputs[0], input(0), batches)
      .write(weight, source, {.result = output(0), .dtype = spec.outputs[0].dtype});
}

void write_linear(Recipe& recipe, const NodeSpec& spec) {
  write_plain(recipe, spec, consecutive(row_count(spec.inputs[0])), spec.inputs[1], input(1));
}

void write_fused_linear(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::FusedLinear>();
  Layout x = spec.inputs[0];
  Operand source = input(0);
  if (op.normalized) {
    x = dense_layout(DType::f32, x.shape);
    source = scratch_for<float>(recipe, x.shape.count());
    if (x.shape.count() > 0) write_norm(recipe, op.norm, spec, source);
  }

  Products products(recipe, x, source, consecutive(row_count(x)));
  int index = 0;
  for (const ops::Product& product : op.products) {
    Epilogue epilogue{.scale = input(product.scale),
                      .bias = input(product.bias),
                      .residual = input(product.residual),
                      .result = output(index)};
    if (product.activated) epilogue.activation = product.activation;
    if (product.up != ops::kAbsent) {
      epilogue.up = scratch_for<float>(recipe, spec.outputs[index].shape.count());
      products.write(spec.inputs[product.up], input(product.up), {.result = epilogue.up});
    }
    products.write(spec.inputs[product.weight], input(product.weight), epilogue);
    ++index;
  }
}

void write_expert_linear(Recipe& recipe, const NodeSpec& spec) {
  write_plain(recipe, spec, routed(recipe, spec.inputs[2], spec.inputs[1].shape), spec.inputs[1], input(1));
}

/// The product of the result's gradient and the transposed experts. They are floats, so nothing is rounded to bytes.
void write_input_gradient(Recipe& recipe, const NodeSpec& spec) {
  Layout experts = unpacked(spec.inputs[1]);
  Operand source = input(1);
  if (!is_float(experts.dtype)) {
    experts = dense_layout(DType::f32, experts.shape);
    source = scratch_for<float>(recipe, experts.shape.count());
    write_decode(recipe, spec.inputs[1], input(1), source);
  }
  std::swap(experts.shape[-1], experts.shape[-2]);
  std::swap(experts.strides[-1], experts.strides[-2]);
  write_plain(recipe, spec, routed(recipe, spec.inputs[2], experts.shape), experts, source);
}

void write_expert_gradient(Recipe& recipe, const NodeSpec& spec) {
  const Layout& result = spec.outputs[0];
  const Layout& ids = spec.inputs[2];
  const std::int64_t experts = ops::outer_axes(result.shape, 2).count();
  const Batches batches = sorted_by_expert(recipe, ids, experts, ids.shape.count() + 1);
  recipe.launch(
      {"experts.cl"}, "sum_expert_gradients",
      groups_for(experts * ceil_divide(result.shape[-2], kGradientRows) * result.shape[-1]),
      {input(0), input(1), batches.list, batches.order, output(0)},
      ExpertGradientCall{rows_of(spec.inputs[0]), rows_of(spec.inputs[1]), experts, static_cast<i32>(result.dtype)});
}

void write_expert_linear_backward(Recipe& recipe, const NodeSpec& spec) {
  (spec.op.as<ops::ExpertLinearBackward>()->for_experts ? write_expert_gradient : write_input_gradient)(recipe, spec);
}

}  // namespace

Steps linear_steps() {
  return {{ops::Linear::kName, write_linear},
          {ops::FusedLinear::kName, write_fused_linear},
          {ops::ExpertLinear::kName, write_expert_linear},
          {ops::ExpertLinearBackward::kName, write_expert_linear_backward}};
}

}  // namespace treadle::gpu

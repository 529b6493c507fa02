// linear, fused_linear and expert_linear, which all run on the same kernels.

#include "ops/linear.h"

#include <optional>
#include <utility>

#include "backends/gpu/calls/product.h"
#include "backends/gpu/packing.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/steps/decode.h"
#include "backends/gpu/steps/products.h"
#include "backends/gpu/views.h"
#include "compile/fused_ops.h"
#include "ops/checks.h"
#include "ops/expert_linear.h"

namespace treadle::gpu {
namespace {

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
    return sorted_by_expert(recipe, ids, experts, batch_size_for(ceil_divide(slots, experts)));
  }
  const Batches batches{slots, 1, scratch_for<Batch>(recipe, slots)};
  recipe.launch({"experts.cl"}, "route_singly", groups_for(slots), {input(2), batches.list},
                RouteCall{elements_of(ids), experts, slots, 1});
  return batches;
}

/// Input 0 times a weight, with no epilogue.
void write_plain(Recipe& recipe, const NodeSpec& spec, const Batches& batches, const Layout& weight, Operand source) {
  Products products(recipe, spec.inputs[0], batches, spec.outputs[0].dtype);
  products.add({.weight = Factor{weight, source}, .result = output(0)});
  products.write();
}

void write_linear(Recipe& recipe, const NodeSpec& spec) {
  write_plain(recipe, spec, consecutive(row_count(spec.inputs[0])), spec.inputs[1], input(1));
}

void write_fused_linear(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::FusedLinear>();
  const auto factor = [&](int index) { return Factor{spec.inputs[index], input(index)}; };
  Products products(recipe, spec.inputs[0], consecutive(row_count(spec.inputs[0])), DType::f32);
  if (op.normalized) products.normalize(op.norm, spec);
  int index = 0;
  for (const ops::Product& product : op.products) {
    products.add({.weight = factor(product.weight),
                  .scale = input(product.scale),
                  .bias = input(product.bias),
                  .activation = product.activated ? std::optional(product.activation) : std::nullopt,
                  .up = product.up != ops::kAbsent ? std::optional(factor(product.up)) : std::nullopt,
                  .residual = input(product.residual),
                  .result = output(index++)});
  }
  products.write();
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

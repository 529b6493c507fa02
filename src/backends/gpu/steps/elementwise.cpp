#include "backends/gpu/calls/elementwise.h"

#include <cmath>

#include "backends/gpu/steps.h"
#include "backends/gpu/steps/number_bits.h"
#include "backends/gpu/views.h"
#include "compile/soft_cap.h"
#include "ops/activation.h"
#include "ops/adamw_step.h"
#include "ops/binary.h"
#include "ops/mask.h"
#include "ops/unary.h"

namespace treadle::gpu {
namespace {

// An input past the last is absent, and its view is empty.

Operand input_if_any(const NodeSpec& spec, int index) { return input(index < std::ssize(spec.inputs) ? index : -1); }

View view_of(const NodeSpec& spec, int index) {
  return index < std::ssize(spec.inputs) ? elements_of(spec.inputs[index]) : View{};
}

std::int64_t groups_of(const NodeSpec& spec) { return groups_for(spec.outputs[0].shape.count()); }

void launch_on_pairs(Recipe& recipe, const NodeSpec& spec, std::string_view kernel, i32 kind, double number,
                     bool number_first) {
  const i64 integer = is_integer(spec.inputs[0].dtype) ? static_cast<i64>(number) : 0;
  const BinaryCall call{view_of(spec, 0), view_of(spec, 1), integer, static_cast<float>(number), kind, number_first};
  recipe.launch({"binary.cl"}, kernel, groups_of(spec), {input(0), input_if_any(spec, 1), output(0)}, call);
}

void write_binary(Recipe& recipe, const NodeSpec& spec) {
  launch_on_pairs(recipe, spec, "combine_elements", static_cast<i32>(spec.op.as<ops::Binary>()->arithmetic), 0, false);
}

void write_binary_with_number(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::BinaryWithNumber>();
  launch_on_pairs(recipe, spec, "combine_elements", static_cast<i32>(op.arithmetic), op.number, op.number_first);
}

void write_compare(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::Compare>();
  launch_on_pairs(recipe, spec, "compare_elements", static_cast<i32>(op.comparison), op.number, false);
}

void write_where(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::Where>();
  const WhereCall call{view_of(spec, 0), view_of(spec, 1), view_of(spec, 2),
                       number_bits(spec.outputs[0].dtype, op.number), op.number_first};
  recipe.launch({"binary.cl"}, "choose_elements", groups_of(spec),
                {input(0), input(1), input_if_any(spec, 2), output(0)}, call);
}

UnaryCall unary_call(const NodeSpec& spec, const ops::UnaryFunction& function) {
  return {view_of(spec, 0), view_of(spec, 1), static_cast<i32>(function.kind), function.a, function.b};
}

void write_unary(Recipe& recipe, const NodeSpec& spec) {
  recipe.launch({"unary.cl"}, "map_elements", groups_of(spec), {input(0), output(0)},
                unary_call(spec, spec.op.as<ops::Unary>()->function));
}

void write_unary_backward(Recipe& recipe, const NodeSpec& spec) {
  recipe.launch({"unary.cl"}, "map_elements_backward", groups_of(spec), {input(0), input(1), output(0)},
                unary_call(spec, spec.op.as<ops::UnaryBackward>()->function));
}

/// For Activate and Gated.
template <class Definition>
void write_activate(Recipe& recipe, const NodeSpec& spec) {
  const ActivateCall call{.x = view_of(spec, 0),
                          .up = view_of(spec, 1),
                          .activation = static_cast<i32>(spec.op.as<Definition>()->activation)};
  recipe.launch({"activate.cl"}, "activate_elements", groups_of(spec), {input(0), input_if_any(spec, 1), output(0)},
                call);
}

void write_activate_backward(Recipe& recipe, const NodeSpec& spec) {
  const ActivateCall call{.x = view_of(spec, 0),
                          .up = view_of(spec, 2),
                          .gradient = view_of(spec, 1),
                          .activation = static_cast<i32>(spec.op.as<ops::ActivateBackward>()->activation)};
  recipe.launch({"activate.cl"}, "activate_elements_backward", groups_of(spec),
                {input(0), input(1), input_if_any(spec, 2), output(0), output(spec.outputs.size() > 1 ? 1 : -1)}, call);
}

void write_soft_cap(Recipe& recipe, const NodeSpec& spec) {
  const auto& op = *spec.op.as<ops::SoftCap>();
  recipe.launch({"activate.cl"}, "soft_cap_elements", groups_of(spec), {input(0), output(0)},
                SoftCapCall{view_of(spec, 0), op.divides, op.inner, op.outer});
}

MomentDecay decay_of(double beta) {
  return {static_cast<float>(beta), static_cast<float>(1 - beta), static_cast<float>(std::log(beta))};
}

void write_adamw_step(Recipe& recipe, const NodeSpec& spec) {
  using enum ops::AdamWStep::Input;
  const auto& op = *spec.op.as<ops::AdamWStep>();
  const AdamWCall call{.parameter = view_of(spec, kParameter),
                       .mean = view_of(spec, kMean),
                       .mean_square = view_of(spec, kMeanSquare),
                       .gradient = view_of(spec, kGradient),
                       .of_mean = decay_of(op.beta1),
                       .of_square = decay_of(op.beta2),
                       .epsilon = static_cast<float>(op.epsilon),
                       .weight_decay = static_cast<float>(op.weight_decay)};
  recipe.launch(
      {"adamw_step.cl"}, "adamw_elements", groups_of(spec),
      {output(kParameter), output(kMean), output(kMeanSquare), input(kGradient), input(kLearningRate), input(kSteps)},
      call);
}

}  // namespace

Steps elementwise_steps() {
  return {{ops::Binary::kName, write_binary},
          {ops::BinaryWithNumber::kName, write_binary_with_number},
          {ops::Compare::kName, write_compare},
          {ops::Where::kName, write_where},
          {ops::Unary::kName, write_unary},
          {ops::UnaryBackward::kName, write_unary_backward},
          {ops::Activate::kName, write_activate<ops::Activate>},
          {ops::Gated::kName, write_activate<ops::Gated>},
          {ops::ActivateBackward::kName, write_activate_backward},
          {ops::SoftCap::kName, write_soft_cap},
          {ops::AdamWStep::kName, write_adamw_step}};
}

}  // namespace treadle::gpu

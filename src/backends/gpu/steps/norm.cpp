#include "backends/gpu/steps/norm.h"

#include "backends/gpu/steps.h"
#include "backends/gpu/steps/teams.h"

namespace treadle::gpu {
namespace {

void write_plain_norm(Recipe& recipe, const NodeSpec& spec) {
  write_norm(recipe, {*spec.op.as<ops::Norm>()}, spec, output(0));
}

void write_affine_norm(Recipe& recipe, const NodeSpec& spec) {
  write_norm(recipe, *spec.op.as<ops::AffineNorm>(), spec, output(0));
}

void write_norm_backward(Recipe& recipe, const NodeSpec& spec) {
  NormCall call = norm_call(spec.op.as<ops::NormBackward>()->norm, spec.inputs[0]);
  call.gradient = rows_of(spec.inputs[1]);
  recipe.launch({"norm.cl"}, "norm_rows_backward", groups_for(call.x), {input(0), input(1), output(0)}, call);
}

}  // namespace

NormCall norm_call(const ops::Norm& norm, const Layout& x) {
  return {.x = team_rows(x), .kind = static_cast<i32>(norm.kind), .epsilon = norm.epsilon};
}

void write_norm(Recipe& recipe, const ops::AffineNorm& op, const NodeSpec& spec, Operand destination) {
  const NormCall call = norm_call(op.norm, spec.inputs[0]);
  recipe.launch({"norm.cl"}, "norm_rows", groups_for(call.x), {input(0), input(op.gain), input(op.shift), destination},
                call);
}

Steps norm_steps() {
  return {{ops::Norm::kName, write_plain_norm},
          {ops::AffineNorm::kName, write_affine_norm},
          {ops::NormBackward::kName, write_norm_backward}};
}

}  // namespace treadle::gpu

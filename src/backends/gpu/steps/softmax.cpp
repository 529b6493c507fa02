#include "ops/softmax.h"

#include "backends/gpu/calls/softmax.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/steps/teams.h"
#include "ops/cross_entropy.h"

namespace treadle::gpu {
namespace {

void write_softmax(Recipe& recipe, const NodeSpec& spec) {
  const SoftmaxCall call{.x = team_rows(spec.inputs[0]), .logarithm = spec.op.as<ops::Softmax>()->logarithm};
  recipe.launch({"softmax.cl"}, "softmax_rows", groups_for(call.x), {input(0), output(0)}, call);
}

void write_softmax_backward(Recipe& recipe, const NodeSpec& spec) {
  const SoftmaxCall call{team_rows(spec.inputs[0]), rows_of(spec.inputs[1]),
                         spec.op.as<ops::SoftmaxBackward>()->logarithm};
  recipe.launch({"softmax.cl"}, "softmax_rows_backward", groups_for(call.x), {input(0), input(1), output(0)}, call);
}

void write_cross_entropy(Recipe& recipe, const NodeSpec& spec) {
  const CrossEntropyCall call{.logits = team_rows(spec.inputs[0]),
                              .targets = elements_of(spec.inputs[1]),
                              .ignored_index = spec.op.as<ops::CrossEntropy>()->ignored_index};
  recipe.launch({"softmax.cl"}, "cross_entropy_rows", groups_for(call.logits),
                {input(0), input(1), output(0), output(1)}, call);
}

void write_cross_entropy_backward(Recipe& recipe, const NodeSpec& spec) {
  const CrossEntropyCall call{team_rows(spec.inputs[0]), elements_of(spec.inputs[1]), elements_of(spec.inputs[2]),
                              spec.op.as<ops::CrossEntropyBackward>()->ignored_index};
  recipe.launch({"softmax.cl"}, "cross_entropy_rows_backward", groups_for(call.logits),
                {input(0), input(1), input(2), output(0)}, call);
}

}  // namespace

Steps softmax_steps() {
  return {{ops::Softmax::kName, write_softmax},
          {ops::SoftmaxBackward::kName, write_softmax_backward},
          {ops::CrossEntropy::kName, write_cross_entropy},
          {ops::CrossEntropyBackward::kName, write_cross_entropy_backward}};
}

}  // namespace treadle::gpu

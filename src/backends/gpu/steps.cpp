#include "backends/gpu/steps.h"

#include <algorithm>

namespace treadle::gpu {

Steps copy_steps();

namespace {

Steps all_steps() {
  const Steps families[] = {
      copy_steps(),
  };
  Steps all;
  for (const Steps& family : families) all.insert(all.end(), family.begin(), family.end());
  return all;
}

}  // namespace

Recipe recipe_for(const NodeSpec& spec, const Target& target) {
  static const Steps steps = all_steps();
  Recipe recipe(target);
  if (const auto step = std::ranges::find(steps, spec.op.name(), &Step::op); step != steps.end()) {
    step->write(recipe, spec);
  } else {
    recipe.refuse("it has no kernel for this op");
  }
  return recipe;
}

}  // namespace treadle::gpu

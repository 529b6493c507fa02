#pragma once

#include <string_view>
#include <vector>

#include "backends/gpu/recipe.h"
#include "core/node.h"

namespace treadle::gpu {

/// How the recipes of one op are written.
struct Step {
  std::string_view op;
  void (*write)(Recipe& recipe, const NodeSpec& spec);
};

/// Each file of steps/ defines one function that returns these, and steps.cpp lists them.
using Steps = std::vector<Step>;

Recipe recipe_for(const NodeSpec& spec, const Target& target);

}  // namespace treadle::gpu

#pragma once

#include "backends/gpu/recipe.h"
#include "core/layout.h"

namespace treadle::gpu {

/// Gives every element of a dense tensor one value.
void write_constant(Recipe& recipe, Operand destination, const Layout& layout, double value);

}  // namespace treadle::gpu

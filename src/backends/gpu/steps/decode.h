#pragma once

#include "backends/gpu/recipe.h"
#include "core/layout.h"

namespace treadle::gpu {

/// Writes a weight of any type and view, packed or not, as dense f32. The node's live rows do not limit it.
void write_decode(Recipe& recipe, const Layout& weight, Operand source, Operand destination);

}  // namespace treadle::gpu

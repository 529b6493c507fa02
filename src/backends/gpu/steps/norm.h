#pragma once

#include "backends/gpu/calls/norm.h"
#include "backends/gpu/recipe.h"
#include "compile/fused_ops.h"
#include "core/node.h"

namespace treadle::gpu {

NormCall norm_call(const ops::Norm& norm, const Layout& x);

/// Writes the norm of the spec's input 0, with the gain and shift that `op` names, as dense rows of that input's type.
/// Dead rows are left as they are.
void write_norm(Recipe& recipe, const ops::AffineNorm& op, const NodeSpec& spec, Operand destination);

}  // namespace treadle::gpu

#pragma once

#include <cstdint>

#include "backends/gpu/calls/weight.h"
#include "backends/gpu/recipe.h"
#include "core/layout.h"

namespace treadle::gpu {

/// Whether it can be read by aligned vectors. Blocks then lie in panels, and elements in dense rows of whole steps.
bool is_aligned(const Layout& weight, const Target& target);

/// The kernels that multiply a weight of floats, i8 or blocks by batches of so many tokens, or with 0 that decode it.
Variant weight_variant(const Layout& weight, const Target& target, std::int64_t tokens);

/// How many of a row's weights those kernels take at once.
std::int64_t step_size(DType dtype);

Weight weight_of(const Layout& layout, const Target& target);

/// Adds the table that a format's codes index. Absent if it has none.
Operand add_codebook(Recipe& recipe, DType dtype);

}  // namespace treadle::gpu

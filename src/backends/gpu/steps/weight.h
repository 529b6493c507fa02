#pragma once

#include <cstdint>

#include "backends/gpu/calls/weight.h"
#include "backends/gpu/recipe.h"
#include "core/layout.h"

namespace treadle::gpu {

/// The kernels that read weights of this type: floats, i8 or a block format.
Variant weight_variant(DType dtype);

/// How many of a row's weights those kernels take at once.
std::int64_t step_size(DType dtype);

Weight weight_of(const Layout& layout, const Target& target);

/// Adds the table that a format's codes index. Absent if it has none.
Operand add_codebook(Recipe& recipe, DType dtype);

}  // namespace treadle::gpu

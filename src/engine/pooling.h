#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/module_list.h"

namespace treadle {

/// Pools the rows of one text's `states` [tokens, width] from `first` on, in their order, and appends the result. That
/// is zeros if there are no such rows. `pooling` is neither `none` nor `rank`.
void append_pooled(Pooling pooling, std::span<const float> states, std::int64_t width, std::int64_t first,
                   std::vector<float>& out);

}  // namespace treadle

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

/// Each row of `width` values, scaled to a length of 1.
std::vector<float> unit_rows(const std::vector<float>& rows, std::int64_t width);

/// The indices of a reranker's results, from the highest score down. Equals keep their order.
std::vector<std::size_t> best_first(std::span<const std::vector<float>> scores);

}  // namespace treadle

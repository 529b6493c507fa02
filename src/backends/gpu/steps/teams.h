#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backends/gpu/calls/teams.h"
#include "backends/gpu/recipe.h"
#include "backends/gpu/views.h"

namespace treadle::gpu {

/// The smallest team that gives each item at most `per_item` of `width` elements, up to `most` items.
inline std::int64_t team_for(std::int64_t width, std::int64_t per_item, std::int64_t most = Variant::kGroupSize) {
  const auto wanted = static_cast<std::uint64_t>(std::min(ceil_divide(width, per_item), most));
  return static_cast<std::int64_t>(std::bit_ceil(wanted));
}

inline TeamRows team_rows(const Layout& layout, std::int64_t per_item = kTeamBatch) {
  const View view = rows_of(layout);
  return {view, team_for(view.width, per_item)};
}

/// The groups that give each row a team, or one for each of its `chunks`.
inline std::int64_t groups_for(const TeamRows& rows, std::int64_t chunks = 1) {
  return groups_for(rows.view.rows * chunks * rows.team);
}

}  // namespace treadle::gpu

#pragma once

#include "backends/gpu/calls/view.h"
#include "core/layout.h"

namespace treadle::gpu {

/// The runs along the last axis.
View rows_of(const Layout& layout);

/// Each element as a row of its own, in row-major order. Finding one in a dense tensor takes no division.
View elements_of(const Layout& layout);

}  // namespace treadle::gpu

#pragma once

#include "backends/gpu/calls/rope.h"
#include "core/layout.h"
#include "ops/rope.h"

namespace treadle::gpu {

Rotation rotation_of(const ops::Rope& op, const Layout& x, const Layout& table);

}  // namespace treadle::gpu

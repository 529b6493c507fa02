#pragma once

#include "backends/gpu/calls/teams.h"

namespace treadle::gpu {

struct NormCall {
  TeamRows x;
  View gradient;
  i32 kind;
  float epsilon;
};

}  // namespace treadle::gpu

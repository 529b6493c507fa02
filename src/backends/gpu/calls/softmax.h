#pragma once

#include "backends/gpu/calls/teams.h"

namespace treadle::gpu {

struct SoftmaxCall {
  TeamRows x;
  View gradient;
  i32 logarithm;
};

/// The targets and the gradient have one element for each row of logits.
struct CrossEntropyCall {
  TeamRows logits;
  View targets;
  View gradient;
  i64 ignored_index;
};

}  // namespace treadle::gpu

#pragma once

#include "backends/gpu/calls/view.h"

namespace treadle::gpu {

struct CopyCall {
  View source;
  View destination;
};

}  // namespace treadle::gpu

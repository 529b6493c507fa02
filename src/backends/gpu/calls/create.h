#pragma once

#include "backends/gpu/calls/types.h"

namespace treadle::gpu {

struct FillCall {
  i64 count;
  u64 bits;
  i32 dtype;
};

struct ArangeCall {
  i64 count;
  i64 start;
  i64 step;
  i32 dtype;
};

struct RandomCall {
  i64 count;
  u64 seed;
  i32 is_normal;
};

}  // namespace treadle::gpu

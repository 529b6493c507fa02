#pragma once

#include "backends/gpu/calls/types.h"

namespace treadle::gpu {

/// How a window moves along one axis of an image.
struct WindowSlide {
  i32 size;
  i32 taps;
  i32 stride;
  i32 padding;
  i32 dilation;
  i32 places;
};

struct WindowsCall {
  /// The elements of the result.
  i64 count;
  WindowSlide down;
  WindowSlide across;
};

/// One term of a blend along an axis.
struct BlendTerm {
  i32 source;
  float weight;
};

struct ResizeCall {
  /// The elements of the result.
  i64 count;
  i32 height;
  i32 width;
  i32 source_height;
  i32 source_width;
};

}  // namespace treadle::gpu

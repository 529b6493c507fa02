#pragma once

// Loops over contiguous floats, in which a tail takes the same code as a whole vector.

#include "backends/cpu/kernels/lanes.h"

namespace treadle::cpu_backend::TREADLE_ISA {

/// Calls visit(first, count) for each vector's worth of elements. Only the last count can be less than kLanes.
template <class Visit>
TREADLE_INLINE void for_each_vector(std::int64_t count, Visit visit) {
  std::int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) visit(at, kLanes);
  if (at < count) visit(at, count - at);
}

template <class Function, class... Floats>
TREADLE_INLINE void map(float* out, std::int64_t count, Function function, const Floats*... inputs) {
  for_each_vector(count, [&](std::int64_t at, std::int64_t some) TREADLE_INLINE_LAMBDA {
    store_some(out + at, function(load_some(inputs + at, some)...), some);
  });
}

}  // namespace treadle::cpu_backend::TREADLE_ISA

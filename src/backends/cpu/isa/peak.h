#pragma once

#include <cstddef>
#include <cstdint>

namespace treadle::cpu_backend {

/// Loops that only keep one part of a core busy. Each returns a number that depends on all its work, so that the
/// compiler can drop none.
struct PeakKernels {
  /// Reads `lines` of 64 bytes, as `streams` interleaved runs.
  float (*read)(const std::byte* memory, std::int64_t lines, std::int64_t streams);
  /// Each does at least `macs` multiply-accumulates.
  float (*f32)(std::int64_t macs);
  float (*int8)(std::int64_t macs);
  float (*int4)(std::int64_t macs);
};

}  // namespace treadle::cpu_backend

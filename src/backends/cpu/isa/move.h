#pragma once

#include <cstddef>
#include <cstdint>

namespace treadle::cpu_backend {

/// Elements have 1, 2, 4 or 8 bytes.
struct MoveKernels {
  void (*fill)(std::int64_t element_bytes, const std::byte* element, std::byte* to, std::int64_t count);

  /// Element [i, j] of `to` becomes element [j, i] of `from`, for `rows` of i and `columns` of j. In both, the second
  /// index is contiguous and the first is a stride of so many bytes.
  void (*transpose)(std::int64_t element_bytes, const std::byte* from, std::int64_t from_stride, std::byte* to,
                    std::int64_t to_stride, std::int64_t rows, std::int64_t columns);

  /// `out` may be an input.
  void (*add)(const float* a, const float* b, float* out, std::int64_t count);
};

}  // namespace treadle::cpu_backend

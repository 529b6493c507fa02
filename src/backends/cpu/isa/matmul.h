#pragma once

// The inner loops of products whose factors both change from call to call.

#include <cstdint>

namespace treadle::cpu_backend {

/// No instruction set has a wider panel.
inline constexpr std::int64_t kWidestPanel = 32;

/// Rows of a left factor, which are read where they lie, times panels of a right one.
struct PanelProduct {
  const float* const* rows;
  std::int64_t row_count;
  /// [panel][depth][panel_width]
  const float* panels;
  std::int64_t columns;
  std::int64_t depth;
  /// [row_count][sums_stride], of which only `columns` are touched. Resumed unless `first`.
  float* sums;
  std::int64_t sums_stride;
  bool first;
};

struct MatmulKernels {
  std::int64_t lanes;
  std::int64_t panel_width;

  /// Each sum is one chain of multiply-adds along the depth.
  void (*multiply)(const PanelProduct& call);

  /// Deals `width` floats of each row out to panels that are `panel_stride` apart, and fills the last with zeros.
  void (*deal)(const float* const* rows, std::int64_t row_count, std::int64_t width, float* panels,
               std::int64_t panel_stride);

  /// out[j * stride + i] = rows[i][first + j], for i below `lanes` and j below `width`.
  void (*transpose)(const float* const* rows, std::int64_t first, std::int64_t width, float* out, std::int64_t stride);
};

}  // namespace treadle::cpu_backend

#pragma once

// The inner loops of the image ops. A plane is one channel of one image, as contiguous f32.

#include <cstdint>

namespace treadle::cpu_backend {

/// ops::Slide, in the width of a lane.
struct GridAxis {
  std::int32_t size;
  std::int32_t kernel;
  std::int32_t stride;
  std::int32_t padding;
  std::int32_t dilation;
  std::int32_t places;
};

/// Some neighbouring windows of a plane, counted in row-major order.
struct WindowRange {
  GridAxis down;
  GridAxis across;
  std::int64_t first;
  std::int64_t count;
};

/// Part of the matrix that has a row for each tap of each plane, and a column for each window.
struct PatchBlock {
  WindowRange windows;
  std::int64_t first_row;
  std::int64_t rows;
  /// Columns come in panels of MatmulKernels::panel_width. With that as `panel_stride`, rows are contiguous.
  std::int64_t row_stride;
  std::int64_t panel_stride;
  /// The columns that are stored. Those past the last window are zeros.
  std::int64_t columns;
};

/// Planes share the work of finding a tap's pixels.
inline constexpr int kPlanesAtOnce = 4;

/// An op's operands for some planes that do not mix. Entries from `planes` on repeat the last.
struct PlaneCall {
  WindowRange windows;
  int planes;
  const float* first[kPlanesAtOnce];
  const float* second[kPlanesAtOnce];
  float* out[kPlanesAtOnce];
};

/// For each of some results, a weighted sum of `terms` elements of a source. Both tables are [terms][stride].
struct Blend {
  const std::int32_t* sources;
  const float* weights;
  std::int64_t terms;
  std::int64_t stride;
};

/// Winograd's F(2x2, 3x3) takes a tile of 2 by 2 results from 4 by 4 pixels, with this many products for each channel.
inline constexpr std::int64_t kTileProducts = 16;

/// The changes of basis around those products. `stride` is the distance from one product's operand or sum to the next.
struct WinogradKernels {
  /// `count` kernels of 3 by 3, `distance` apart and perhaps turned half round, to rows with room for whole vectors.
  void (*weights)(const float* kernels, std::int64_t distance, std::int64_t count, bool turned, float* rows,
                  std::int64_t stride);
  /// One panel of patches, [channels][kTileProducts][panel_width], to panels of [channels][panel_width].
  void (*patches)(const float* patches, std::int64_t channels, float* panels, std::int64_t stride);
  /// The sums of whole vectors of tiles, to the upper and the lower pixels of those side by side.
  void (*results)(const float* sums, std::int64_t stride, std::int64_t tiles, float* upper, float* lower);
};

using PlaneLoop = void(const PlaneCall& call);

struct ImageKernels {
  void (*gather_patches)(const PatchBlock& block, const float* planes, float* patches);
  /// The transpose of that.
  void (*add_patches)(const PatchBlock& block, const float* patches, float* planes);

  /// (image, weight) sets the features; (weight, features) adds to the image; (image, features) adds to the weight.
  PlaneLoop* depthwise_features;
  PlaneLoop* depthwise_image;
  PlaneLoop* depthwise_weight;

  /// (image) sets the result; (image, the result's gradient) adds to the image's.
  PlaneLoop* max_pool;
  PlaneLoop* max_pool_backward;

  /// One result, whose sources are rows of `width`. A negative source ends its terms.
  void (*blend_rows)(const Blend& blend, const float* plane, std::int64_t width, float* out);
  /// `count` results. The tables reach to a whole vector, and source -1 of `row` is a zero.
  void (*blend_columns)(const Blend& blend, const float* row, std::int64_t count, float* out);

  const WinogradKernels* winograd;
};

}  // namespace treadle::cpu_backend

#include "backends/gpu/gemm.h"

#include <algorithm>
#include <limits>

namespace treadle::gpu {
namespace {

constexpr std::int64_t kLargest = std::numeric_limits<int>::max();

/// Nothing unless the outer axes count the matrices with one stride.
std::optional<std::int64_t> batch_stride_of(const Layout& layout) {
  std::int64_t stride = 0;
  std::int64_t batches = 1;
  for (int axis = layout.shape.rank() - 3; axis >= 0; --axis) {
    if (batches == 1) stride = layout.strides[axis];
    if (layout.shape[axis] > 1 && layout.strides[axis] != stride * batches) return std::nullopt;
    batches *= layout.shape[axis];
  }
  return stride;
}

std::optional<Gemm::Factor> factor_of(const Layout& given) {
  if (given.dtype != DType::f32 || given.shape.count() == 0) return std::nullopt;
  // Packing leaves floats dense.
  const Layout layout = given.packed ? dense_layout(given.dtype, given.shape) : given;
  const bool by_column = layout.strides[-1] != 1;
  const int along = by_column ? -2 : -1;
  const int across = by_column ? -1 : -2;
  const std::int64_t pitch = layout.strides[across];
  const std::optional<std::int64_t> batch_stride = batch_stride_of(layout);
  if (layout.strides[along] != 1 || pitch < layout.shape[along] || !batch_stride) return std::nullopt;
  if (std::max(pitch, layout.shape[across]) > kLargest) return std::nullopt;
  return Gemm::Factor{by_column, static_cast<int>(pitch), *batch_stride};
}

}  // namespace

std::optional<Gemm> gemm_of(const Layout& left, const Layout& right, const Layout& result) {
  const std::optional<Gemm::Factor> left_factor = factor_of(left);
  const std::optional<Gemm::Factor> right_factor = factor_of(right);
  if (!left_factor || !right_factor || result.dtype != DType::f32 || !is_dense(result)) return std::nullopt;
  const std::int64_t batches = row_count(result) / result.shape[-2];
  if (batches > kLargest) return std::nullopt;
  return Gemm{.rows = static_cast<int>(result.shape[-2]),
              .columns = static_cast<int>(result.shape[-1]),
              .depth = static_cast<int>(left.shape[-1]),
              .batches = static_cast<int>(batches),
              .left = *left_factor,
              .right = *right_factor};
}

}  // namespace treadle::gpu

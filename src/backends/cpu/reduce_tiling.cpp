#include "backends/cpu/reduce_tiling.h"

#include <limits>
#include <numeric>
#include <vector>

namespace treadle::cpu_backend {
namespace {

/// Fewer elements than this do not pay for a call to a vector loop.
constexpr std::int64_t kShortestRun = 16;

void add_axis(Layout& layout, std::int64_t size, std::int64_t stride) {
  layout.shape.push_back(size);
  layout.strides.push_back(stride);
}

/// Where the lines start and where their results go, with as few axes as can be and the closest lines last.
std::array<Layout, 2> starts_and_results(const NodeSpec& spec) {
  const Layout& x = spec.inputs[0];
  const Layout& result = spec.outputs[0];
  std::vector<int> axes(result.shape.rank());
  std::iota(axes.begin(), axes.end(), 0);
  const auto distance = [&](int axis) {
    return x.shape[axis] == 1 || x.strides[axis] == 0 ? std::numeric_limits<std::int64_t>::max() : x.strides[axis];
  };
  if (!spec.has_live_rows) std::ranges::stable_sort(axes, std::greater(), distance);

  std::array layouts = {Layout{x.dtype}, Layout{result.dtype}};
  for (const int axis : axes) {
    add_axis(layouts[0], x.shape[axis], x.strides[axis]);
    add_axis(layouts[1], x.shape[axis], result.strides[axis]);
  }
  for (Layout& layout : layouts) {
    if (axes.empty()) add_axis(layout, 1, 1);
  }
  merge_last_axes(layouts, spec.has_live_rows);
  return layouts;
}

/// As wide as reads memory well, unless threads would then be idle.
std::int64_t crosswise_strip(const Layout& starts, std::int64_t blocks, int threads) {
  const std::int64_t width = starts.shape[-1];
  std::int64_t strips = ceil_divide(width, starts.strides[-1] == 1 ? 2048 : 256);
  if (row_count(starts) * blocks < 4 * threads) strips = round_up(strips, threads);
  return round_up(ceil_divide(width, strips), 64);
}

}  // namespace

ReduceTiling tile_reduction(const Context& context, const NodeSpec& spec) {
  const auto [starts, results] = starts_and_results(spec);
  const std::int64_t length = spec.inputs[0].shape[-1];
  const std::int64_t step = column_stride(spec.inputs[0]);
  const std::int64_t width = starts.shape[-1];
  const std::int64_t blocks = std::max<std::int64_t>(ceil_divide(length, kReducedBlock), 1);

  Layout lines = starts;
  add_axis(lines, length, step);
  Layout crosswise = lines;
  std::swap(crosswise.shape[-1], crosswise.shape[-2]);
  std::swap(crosswise.strides[-1], crosswise.strides[-2]);

  const bool is_crosswise = width >= kShortestRun && (length < kShortestRun || (step > 1 && starts.strides[-1] < step));
  // Lines with gaps may share their cache lines, so they go together even when they are long.
  const std::int64_t strip = is_crosswise                           ? crosswise_strip(starts, blocks, context.threads)
                             : step == 1 && length >= kReducedBlock ? 1
                                                                    : 16;
  return {{context, lines}, {context, crosswise}, {context, results}, width, length, blocks, strip, is_crosswise};
}

}  // namespace treadle::cpu_backend

#include "backends/gpu/views.h"

namespace treadle::gpu {
namespace {

/// Counts rows over the first `axes` axes.
View over_axes(const Layout& layout, int axes) {
  View view{.rows = 1, .width = 1, .step = 1, .leading = axes > 0 ? layout.shape[0] : 1};
  view.dtype = static_cast<i32>(layout.dtype);
  for (int axis = axes - 1; axis >= 0; --axis) {
    const std::int64_t size = layout.shape[axis];
    view.rows *= size;
    if (size <= 1) continue;
    const int inner = view.axes - 1;
    if (inner >= 0 && layout.strides[axis] == view.sizes[inner] * view.strides[inner]) {
      view.sizes[inner] *= size;
    } else {
      view.sizes[view.axes] = size;
      view.strides[view.axes++] = layout.strides[axis];
    }
  }
  return view;
}

}  // namespace

View rows_of(const Layout& layout) {
  const int last = layout.shape.rank() - 1;
  if (last < 0) return elements_of(layout);
  View view = over_axes(layout, last);
  view.width = layout.shape[last];
  view.step = layout.strides[last];
  return view;
}

View elements_of(const Layout& layout) { return over_axes(layout, layout.shape.rank()); }

}  // namespace treadle::gpu

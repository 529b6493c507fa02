#include "ops/windows.h"

#include <algorithm>

#include "core/tensor_data.h"
#include "ops/checks.h"
#include "treadle/ops/data.h"

namespace treadle::ops {
namespace {

std::int64_t reach(const Slide& slide) { return slide.dilation * (slide.kernel - 1) + 1; }

/// All but the sizes and the counts of places.
Windows checked_motion(std::string_view op, Size2d kernel, const UnfoldOptions& options) {
  require_in_range(op, "the kernel", kernel, 1);
  require_in_range(op, "the stride", options.stride, 1);
  require_in_range(op, "the padding", options.padding, 0);
  require_in_range(op, "the dilation", options.dilation, 1);
  return {{0, kernel.height, options.stride.height, options.padding.height, options.dilation.height, 0},
          {0, kernel.width, options.stride.width, options.padding.width, options.dilation.width, 0}};
}

Size2d padded_size(const Windows& windows) {
  return {windows.down.size + 2 * windows.down.padding, windows.across.size + 2 * windows.across.padding};
}

}  // namespace

void require_in_range(std::string_view op, std::string_view role, Size2d value, std::int64_t least) {
  for (const std::int64_t number : {value.height, value.width}) {
    if (number < least || number >= kPixelLimit) {
      fail<ValueError>("{}: {} is {}, not from {} to {}", op, role, number, least, kPixelLimit - 1);
    }
  }
}

void require_pixels(std::string_view op, Size2d size) {
  if (size.height < 1 || size.width < 1 || size.height > (kPixelLimit - 1) / size.width) {
    fail<ShapeError>("{}: an image of {} by {} must have from 1 to {} pixels", op, size.height, size.width,
                     kPixelLimit - 1);
  }
}

Size2d image_size(std::string_view op, const Tensor& x) {
  require_float(op, "the input", x.data().layout);
  require_rank(op, "the input", x.data().layout, 4);
  return {x.size(2), x.size(3)};
}

Windows windows_in(std::string_view op, Size2d size, Size2d kernel, const UnfoldOptions& options) {
  Windows windows = checked_motion(op, kernel, options);
  require_pixels(op, size);
  windows.down.size = size.height;
  windows.across.size = size.width;
  const Size2d padded = padded_size(windows);
  require_pixels(op, padded);
  if (reach(windows.down) > padded.height || reach(windows.across) > padded.width) {
    fail<ShapeError>("{}: a window of {} by {} does not fit an image that is {} by {} with its padding", op,
                     reach(windows.down), reach(windows.across), padded.height, padded.width);
  }
  windows.down.places = (padded.height - reach(windows.down)) / windows.down.stride + 1;
  windows.across.places = (padded.width - reach(windows.across)) / windows.across.stride + 1;
  return windows;
}

Windows windows_from(std::string_view op, Size2d places, Size2d kernel, const UnfoldOptions& options, Size2d extra) {
  Windows windows = checked_motion(op, kernel, options);
  require_pixels(op, places);
  const auto cover = [&](Slide& slide, std::int64_t count, std::int64_t more) {
    if (more < 0 || more >= std::max(slide.stride, slide.dilation)) {
      fail<ValueError>("{}: the output padding is {}, not from 0 to below the stride {} or the dilation {}", op, more,
                       slide.stride, slide.dilation);
    }
    slide.places = count;
    slide.size = (count - 1) * slide.stride - 2 * slide.padding + reach(slide) + more;
  };
  cover(windows.down, places.height, extra.height);
  cover(windows.across, places.width, extra.width);
  require_pixels(op, {windows.down.size, windows.across.size});
  require_pixels(op, padded_size(windows));
  return windows;
}

Tensor dense_floats(const Tensor& x) { return contiguous(cast(x, DType::f32)); }

void require_dense_floats(std::string_view op, Layouts inputs) {
  for (const Layout& input : inputs) {
    if (input.dtype != DType::f32 || !is_dense(input)) {
      fail<TypeError>("{}: {} is not contiguous f32", op, to_string(input));
    }
  }
}

void write_all(const HostView& output, std::span<const double> values) {
  for (std::int64_t row = 0; row < output.rows(); ++row) {
    output.write(row, values.subspan(row * output.width(), output.width()));
  }
}

}  // namespace treadle::ops

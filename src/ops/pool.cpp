#include "ops/pool.h"

#include <cmath>
#include <limits>

#include "core/apply.h"
#include "ops/checks.h"
#include "ops/convolution.h"
#include "treadle/ops/create.h"
#include "treadle/ops/data.h"

namespace treadle {
namespace ops {
namespace {

constexpr std::int64_t kNoPixel = -1;

/// For each window of each plane, where in `x` its largest pixel is. A dilated window may have none.
std::vector<std::int64_t> largest_pixels(const Windows& windows, const std::vector<double>& x) {
  const std::int64_t planes = std::ssize(x) / windows.pixels();
  std::vector<std::int64_t> found(planes * windows.places(), kNoPixel);
  windows.for_each_tap([&](std::int64_t place, std::int64_t /*tap*/, std::int64_t pixel) {
    for (std::int64_t plane = 0; plane < planes; ++plane) {
      const std::int64_t at = plane * windows.pixels() + pixel;
      std::int64_t& best = found[plane * windows.places() + place];
      if (best == kNoPixel || x[at] > x[best] || std::isnan(x[at])) best = at;
    }
  });
  return found;
}

Shape pooled_shape(const Windows& windows, const Shape& x) {
  return {x[0], x[1], windows.down.places, windows.across.places};
}

Windows pool_windows(std::string_view op, const Tensor& x, Size2d kernel, const PoolOptions& options) {
  const Windows windows =
      windows_in(op, image_size(op, x), kernel, {options.stride.value_or(kernel), options.padding, options.dilation});
  for (const Slide& slide : {windows.down, windows.across}) {
    if (2 * slide.padding > slide.kernel) {
      fail<ValueError>("{}: the padding is {}, which is more than half of the kernel {}", op, slide.padding,
                       slide.kernel);
    }
  }
  return windows;
}

}  // namespace

Signature MaxPool::infer(Layouts inputs) const {
  require_dense_floats(kName, inputs);
  return {{Result::fresh(DType::f32, pooled_shape(windows, inputs[0].shape))}};
}

void MaxPool::reference(HostViews inputs, HostViews outputs) const {
  const std::vector<double> x = inputs[0].read_all();
  std::vector<double> y;
  for (const std::int64_t at : largest_pixels(windows, x)) {
    y.push_back(at == kNoPixel ? -std::numeric_limits<double>::infinity() : x[at]);
  }
  write_all(outputs[0], y);
}

Gradients MaxPool::gradient(const GradientCall& call) const {
  return {apply(MaxPoolBackward{windows}, {call.input(0), dense_floats(call.gradient())})};
}

Signature MaxPoolBackward::infer(Layouts inputs) const {
  require_dense_floats(kName, inputs);
  require_shape(kName, "the gradient", inputs[1], pooled_shape(windows, inputs[0].shape));
  return {{Result::fresh(DType::f32, inputs[0].shape)}};
}

void MaxPoolBackward::reference(HostViews inputs, HostViews outputs) const {
  const std::vector<std::int64_t> found = largest_pixels(windows, inputs[0].read_all());
  const std::vector<double> gradient = inputs[1].read_all();
  std::vector<double> sums(outputs[0].shape().count());
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] != kNoPixel) sums[found[i]] += gradient[i];
  }
  write_all(outputs[0], sums);
}

}  // namespace ops

Tensor max_pool2d(const Tensor& x, Size2d kernel, const PoolOptions& options) {
  const ops::MaxPool op{ops::pool_windows("max_pool2d", x, kernel, options)};
  return cast(apply(op, {ops::dense_floats(x)}), x.dtype());
}

Tensor avg_pool2d(const Tensor& x, Size2d kernel, const PoolOptions& options) {
  const ops::Windows windows = ops::pool_windows("avg_pool2d", x, kernel, options);
  const ops::Convolution depthwise{ops::Convolution::Part::features, windows, x.size(0), x.size(1), 1, 1};
  const Tensor weight = full(depthwise.shape(ops::Convolution::Part::weight), 1 / static_cast<double>(windows.taps()),
                             DType::f32, x.device());
  return cast(apply(depthwise, {ops::dense_floats(x), weight}), x.dtype());
}

}  // namespace treadle

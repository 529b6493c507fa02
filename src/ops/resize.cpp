#include "ops/resize.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "core/apply.h"
#include "treadle/ops/data.h"

namespace treadle {
namespace ops {
namespace {

struct Fraction {
  std::int64_t numerator;
  std::int64_t denominator;
};

/// Where pixel `index` of `to` lies among the `from` pixels of its source, exactly.
Fraction source_position(Interpolation interpolation, std::int64_t index, std::int64_t from, std::int64_t to) {
  if (interpolation == Interpolation::nearest) return {index * from / to, 1};
  if (interpolation == Interpolation::bilinear_corners) return {index * (from - 1), std::max<std::int64_t>(to - 1, 1)};
  return {std::clamp<std::int64_t>((2 * index + 1) * from - to, 0, (from - 1) * 2 * to), 2 * to};
}

}  // namespace

std::vector<Share> Resize::shares(std::int64_t from, std::int64_t to) const {
  if (transposed) std::swap(from, to);
  std::vector<Share> found;
  for (std::int64_t index = 0; index < to; ++index) {
    const auto [numerator, denominator] = source_position(interpolation, index, from, to);
    const double beyond = static_cast<double>(numerator % denominator) / static_cast<double>(denominator);
    found.push_back({index, numerator / denominator, 1 - beyond});
    if (beyond > 0) found.push_back({index, numerator / denominator + 1, beyond});
  }
  if (transposed) {
    for (Share& share : found) std::swap(share.from, share.to);
  }
  return found;
}

Signature Resize::infer(Layouts inputs) const {
  require_dense_floats(kName, inputs);
  return {{Result::fresh(DType::f32, {inputs[0].shape[0], inputs[0].shape[1], height, width})}};
}

void Resize::reference(HostViews inputs, HostViews outputs) const {
  const Shape& shape = inputs[0].shape();
  const std::vector<double> x = inputs[0].read_all();
  const std::vector<Share> across = shares(shape[3], width);
  std::vector<double> y(outputs[0].shape().count());
  for (const Share& row : shares(shape[2], height)) {
    for (std::int64_t plane = 0; plane < shape[0] * shape[1]; ++plane) {
      for (const Share& column : across) {
        y[(plane * height + row.to) * width + column.to] +=
            row.weight * column.weight * x[(plane * shape[2] + row.from) * shape[3] + column.from];
      }
    }
  }
  write_all(outputs[0], y);
}

Gradients Resize::gradient(const GradientCall& call) const {
  const Shape& x = call.layout(0).shape;
  return {apply(Resize{interpolation, x[2], x[3], !transposed}, {dense_floats(call.gradient())})};
}

}  // namespace ops

Tensor resize(const Tensor& x, Size2d size, Interpolation interpolation) {
  ops::require_pixels("resize", ops::image_size("resize", x));
  ops::require_in_range("resize", "the size", size, 1);
  ops::require_pixels("resize", size);
  if (interpolation > Interpolation::bilinear_corners) {
    fail<ValueError>("resize: there is no interpolation {}", static_cast<int>(interpolation));
  }
  return cast(apply(ops::Resize{interpolation, size.height, size.width, false}, {ops::dense_floats(x)}), x.dtype());
}

}  // namespace treadle

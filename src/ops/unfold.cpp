#include "ops/unfold.h"

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "treadle/ops/data.h"

namespace treadle {
namespace ops {

Signature Unfold::infer(Layouts inputs) const {
  require_dense_floats(kName, inputs);
  const Shape& x = inputs[0].shape;
  if (!folds) return {{Result::fresh(DType::f32, {x[0], Shape{x[1], windows.taps()}.count(), windows.places()})}};
  if (x[1] % windows.taps() != 0 || x[2] != windows.places()) {
    fail<ShapeError>("fold: {} is not [batch, channels * {}, {}]", to_string(x), windows.taps(), windows.places());
  }
  return {{Result::fresh(DType::f32, {x[0], x[1] / windows.taps(), windows.down.size, windows.across.size})}};
}

void Unfold::reference(HostViews inputs, HostViews outputs) const {
  const std::vector<double> x = inputs[0].read_all();
  std::vector<double> y(outputs[0].shape().count());
  const std::int64_t planes = std::ssize(folds ? y : x) / windows.pixels();
  windows.for_each_tap([&](std::int64_t place, std::int64_t tap, std::int64_t pixel) {
    for (std::int64_t plane = 0; plane < planes; ++plane) {
      const std::int64_t in_image = plane * windows.pixels() + pixel;
      const std::int64_t in_columns = (plane * windows.taps() + tap) * windows.places() + place;
      if (folds) {
        y[in_image] += x[in_columns];
      } else {
        y[in_columns] = x[in_image];
      }
    }
  });
  write_all(outputs[0], y);
}

Gradients Unfold::gradient(const GradientCall& call) const {
  return {apply(Unfold{windows, !folds}, {dense_floats(call.gradient())})};
}

}  // namespace ops

Tensor unfold(const Tensor& x, Size2d kernel, const UnfoldOptions& options) {
  const ops::Unfold op{ops::windows_in("unfold", ops::image_size("unfold", x), kernel, options), false};
  return cast(apply(op, {ops::dense_floats(x)}), x.dtype());
}

Tensor fold(const Tensor& columns, Size2d size, Size2d kernel, const UnfoldOptions& options) {
  ops::require_float("fold", "the input", columns.data().layout);
  ops::require_rank("fold", "the input", columns.data().layout, 3);
  const ops::Unfold op{ops::windows_in("fold", size, kernel, options), true};
  return cast(apply(op, {ops::dense_floats(columns)}), columns.dtype());
}

}  // namespace treadle

#include "ops/convolution.h"

#include <array>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "ops/checks.h"
#include "treadle/ops/data.h"
#include "treadle/ops/shape.h"

namespace treadle {
namespace ops {

Shape Convolution::shape(Part part) const {
  const auto& [down, across] = windows;
  if (part == Part::image) return {batch, groups * inputs_each, down.size, across.size};
  if (part == Part::weight) return {groups * outputs_each, inputs_each, down.kernel, across.kernel};
  return {batch, groups * outputs_each, down.places, across.places};
}

Signature Convolution::infer(Layouts inputs) const {
  require_dense_floats(kName, inputs);
  for (const int input : {0, 1}) require_shape(kName, "an operand", inputs[input], shape(given(input)));
  return {{Result::fresh(DType::f32, shape(wanted))}};
}

void Convolution::reference(HostViews inputs, HostViews outputs) const {
  const std::vector<double> first = inputs[0].read_all();
  const std::vector<double> second = inputs[1].read_all();
  std::vector<double> sums(outputs[0].shape().count());
  const std::int64_t channels = groups * outputs_each;
  windows.for_each_tap([&](std::int64_t place, std::int64_t tap, std::int64_t pixel) {
    for (std::int64_t plane = 0; plane < batch * channels; ++plane) {
      for (std::int64_t channel = 0; channel < inputs_each; ++channel) {
        const std::array at{(plane / outputs_each * inputs_each + channel) * windows.pixels() + pixel,
                            (plane % channels * inputs_each + channel) * windows.taps() + tap,
                            plane * windows.places() + place};
        const auto in = [&](Part part) { return at[static_cast<std::size_t>(part)]; };
        sums[in(wanted)] += first[in(given(0))] * second[in(given(1))];
      }
    }
  });
  write_all(outputs[0], sums);
}

Gradients Convolution::gradient(const GradientCall& call) const {
  const Tensor arrived = dense_floats(call.gradient());
  Gradients gradients(2);
  for (const int input : {0, 1}) {
    if (!call.wants(input)) continue;
    Convolution op = *this;
    op.wanted = given(input);
    const Tensor& other = call.input(1 - input);
    gradients[input] = op.given(0) == wanted ? apply(op, {arrived, other}) : apply(op, {other, arrived});
  }
  return gradients;
}

}  // namespace ops

namespace {

using Part = ops::Convolution::Part;

void require_operands(std::string_view op, const Tensor& x, const Tensor& weight, int rank, std::int64_t groups,
                      bool transposed) {
  ops::require_float(op, "the input", x.data().layout);
  ops::require_float(op, "the weight", weight.data().layout);
  ops::require_rank(op, "the input", x.data().layout, rank);
  ops::require_rank(op, "the weight", weight.data().layout, rank);
  ops::require_in_range(op, "the count of groups", groups, 1);
  const bool fits = transposed ? x.size(1) == weight.size(0) : x.size(1) / groups == weight.size(1);
  if (!fits || x.size(1) % groups != 0 || weight.size(0) % groups != 0) {
    fail<ShapeError>("{}: the channels of input {} do not fit weight {} in {} group{}", op, to_string(x.shape()),
                     to_string(weight.shape()), groups, groups == 1 ? "" : "s");
  }
}

/// A convolution, or its transpose if there is an `output_padding`.
Tensor convolve(std::string_view op, const Tensor& x, const Tensor& weight, const Conv2dOptions& options,
                std::optional<Size2d> output_padding) {
  require_operands(op, x, weight, 4, options.groups, output_padding.has_value());
  const Size2d size{x.size(2), x.size(3)};
  const Size2d kernel{weight.size(2), weight.size(3)};
  const UnfoldOptions motion{options.stride, options.padding, options.dilation};
  const ops::Convolution convolution{.wanted = output_padding ? Part::image : Part::features,
                                     .windows = output_padding
                                                    ? ops::windows_from(op, size, kernel, motion, *output_padding)
                                                    : ops::windows_in(op, size, kernel, motion),
                                     .batch = x.size(0),
                                     .groups = options.groups,
                                     .inputs_each = weight.size(1),
                                     .outputs_each = weight.size(0) / options.groups};
  const Tensor values = ops::dense_floats(x);
  const Tensor weights = ops::dense_floats(weight);
  return cast(output_padding ? apply(convolution, {weights, values}) : apply(convolution, {values, weights}),
              x.dtype());
}

/// The same for images of one row.
Tensor convolve_row(std::string_view op, const Tensor& x, const Tensor& weight, const Conv1dOptions& options,
                    std::optional<Size2d> output_padding) {
  require_operands(op, x, weight, 3, options.groups, output_padding.has_value());
  const auto as_image = [](const Tensor& row) {
    return reshape(contiguous(row), {row.size(0), row.size(1), 1, row.size(2)});
  };
  const Conv2dOptions flat{{1, options.stride}, {0, options.padding}, {1, options.dilation}, options.groups};
  const Tensor y = convolve(op, as_image(x), as_image(weight), flat, output_padding);
  return reshape(y, {y.size(0), y.size(1), y.size(3)});
}

}  // namespace

Tensor conv2d(const Tensor& x, const Tensor& weight, const Conv2dOptions& options) {
  return convolve("conv2d", x, weight, options, std::nullopt);
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Conv1dOptions& options) {
  return convolve_row("conv1d", x, weight, options, std::nullopt);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Conv2dOptions& options, Size2d output_padding) {
  return convolve("conv_transpose2d", x, weight, options, output_padding);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Conv1dOptions& options,
                        std::int64_t output_padding) {
  return convolve_row("conv_transpose1d", x, weight, options, Size2d{0, output_padding});
}

}  // namespace treadle

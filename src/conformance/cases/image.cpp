// unfold and fold, pooling, and resizing.

#include "treadle/ops/image.h"

#include <fmt/core.h>

#include <limits>

#include "conformance/case.h"
#include "conformance/cases/products.h"
#include "conformance/inputs.h"

namespace treadle::conformance {
namespace {

using ImageFunction = std::function<Tensor(const Tensor&)>;

struct Image {
  Shape shape;
  DType dtype = DType::f32;
  View view = View::dense;

  std::string params() const { return fmt::format("x={}{},view={}", name(dtype), text(shape), name(view)); }
  Operands operator()(Random& random) const { return {viewed(floats(random, shape, dtype), view)}; }
};

std::string pair(Size2d size) { return text({size.height, size.width}); }

TensorFunction on_first(const ImageFunction& function) {
  return [=](std::span<const Tensor> in) { return as_list(function(in[0])); };
}

/// The image, and a gradient for what `function` makes of it.
Draw with_gradient(const Draw& draw, const ImageFunction& function) {
  return [=](Random& random) {
    Operands operands = draw(random);
    const Tensor result = function(operands[0].tensor);
    operands.emplace_back(floats(random, result.shape(), result.dtype()));
    return operands;
  };
}

/// For a function that is linear in the image, with weights that are not negative.
void add_both_ways(Cases& cases, const std::string& op, const std::string& params, const Image& image,
                   const ImageFunction& function, std::int64_t terms) {
  add_sums_of_products(cases, op, params, image, on_first(function), terms);
  if (image.dtype != DType::f32 || image.view != View::dense) return;
  add_sums_of_products(cases, op + "_backward", params, with_gradient(image, function), backward(on_first(function)),
                       terms);
}

/// Few values, so that there are ties, and some that are not finite.
Operands draw_ties(Random& random, const Shape& shape) {
  std::vector<float> values = to_floats(integers(random, shape, -3, 12, DType::f32));
  for (float& value : values) {
    if (value < 4) value = -std::numeric_limits<float>::infinity();
    if (value == 12 && random.integer(0, 3) == 0) value = std::numeric_limits<float>::quiet_NaN();
  }
  return {encoded(values, shape, DType::f32)};
}

void add_max_pool(Cases& cases, const std::string& params, const Draw& draw, const ImageFunction& function,
                  std::int64_t taps, bool backward_too) {
  add_exact(cases, "max_pool2d", params, draw, on_first(function));
  if (!backward_too) return;
  const TensorFunction gradient = backward(on_first(function));
  const auto magnitudes = [=](std::span<const Tensor> in) { return gradient(std::array{in[0], magnitudes_of(in[1])}); };
  add_rounded(cases, "max_pool2d_backward", params, with_gradient(draw, function), gradient, magnitudes,
              static_cast<double>(taps));
}

void add_windows(Cases& cases, const Image& image, Size2d kernel, const UnfoldOptions& options) {
  const std::string params = fmt::format("{},kernel={},stride={},padding={},dilation={}", image.params(), pair(kernel),
                                         pair(options.stride), pair(options.padding), pair(options.dilation));
  const std::int64_t taps = kernel.height * kernel.width;
  const ImageFunction unfolded = [=](const Tensor& x) { return unfold(x, kernel, options); };
  const ImageFunction folded = [=](const Tensor& x) {
    return fold(x, {image.shape[2], image.shape[3]}, kernel, options);
  };
  const auto draw_columns = [=](Random& random) -> Operands {
    return {viewed(with_gradient(image, unfolded)(random)[1].tensor, image.view)};
  };
  add_exact(cases, "unfold", params, image, on_first(unfolded));
  add_sums_of_products(cases, "fold", params, draw_columns, on_first(folded), taps);

  const PoolOptions pool{options.stride, options.padding, options.dilation};
  const auto largest = [=](const Tensor& x) { return max_pool2d(x, kernel, pool); };
  const bool is_plain = image.dtype == DType::f32 && image.view == View::dense;
  add_max_pool(cases, params, image, largest, taps, is_plain);
  add_both_ways(cases, "avg_pool2d", params, image, [=](const Tensor& x) { return avg_pool2d(x, kernel, pool); }, taps);
}

void add_resize(Cases& cases, const Image& image, Size2d size) {
  constexpr std::array kNames = {"nearest", "bilinear", "bilinear_corners"};
  // Each axis has a sum of its own: of two terms, or backward of twice the factor of growth.
  const std::int64_t terms = 2 * (size.height / image.shape[2] + size.width / image.shape[3]) + 6;
  for (std::size_t mode = 0; mode < kNames.size(); ++mode) {
    add_both_ways(
        cases, "resize", fmt::format("{},size={},interpolation={}", image.params(), pair(size), kNames.at(mode)), image,
        [=](const Tensor& x) { return resize(x, size, static_cast<Interpolation>(mode)); }, terms);
  }
}

void add_timed_image(Cases& cases, const std::string& op, const std::string& params, const Image& image,
                     const ImageFunction& function) {
  add_timed(cases, op, image.params() + "," + params, image, on_first(function));
}

}  // namespace

void add_image_cases(Cases& cases) {
  for (const std::int64_t width : {5, 38}) {
    const Image image{{1, 5, 5, width}};
    add_windows(cases, image, 2, {.stride = 2});
    add_windows(cases, image, 3, {.padding = 1});
    add_windows(cases, image, 3, {.stride = 2, .padding = 1});
    add_windows(cases, image, {2, 3}, {.stride = {1, 3}, .padding = {1, 0}, .dilation = 2});
  }
  add_windows(cases, {{2, 3, 45, 47}}, 2, {});
  add_windows(cases, {{1, 1, 1, 1}}, 1, {});
  add_windows(cases, {{0, 3, 4, 5}}, 2, {});
  add_windows(cases, {{2, 0, 4, 5}}, 2, {});
  for (const DType dtype : {DType::f16, DType::bf16}) add_windows(cases, {{2, 3, 4, 5}, dtype}, 2, {});
  for (const View view : std::span(kViews).subspan(1)) add_windows(cases, {{2, 3, 4, 5}, DType::f32, view}, 2, {});

  const auto with_ties = [](const Tensor& x) { return max_pool2d(x, 2, {.stride = 1, .padding = 1}); };
  add_exact(
      cases, "max_pool2d", "data=ties", [](Random& random) { return draw_ties(random, {1, 3, 6, 19}); },
      on_first(with_ties));
  add_exact(
      cases, "max_pool2d_backward", "data=ties",
      [](Random& random) -> Operands {
        return {draw_ties(random, {1, 3, 6, 19})[0], integers(random, {1, 3, 7, 20}, -99, 99, DType::f32)};
      },
      backward(on_first(with_ties)));

  for (const Size2d size : {Size2d{10, 22}, Size2d{7, 37}, Size2d{2, 4}, Size2d{1}, Size2d{5, 11}}) {
    add_resize(cases, {{2, 2, 5, 11}}, size);
  }
  add_resize(cases, {{1, 2, 1, 1}}, 3);
  add_resize(cases, {{1, 3, 40, 41}}, {60, 63});
  add_resize(cases, {{0, 2, 3, 4}}, 5);
  add_resize(cases, {{2, 2, 3, 4}, DType::f16, View::transposed}, 5);
  add_resize(cases, {{2, 2, 3, 4}, DType::bf16, View::stepped}, 5);

  add_timed_image(cases, "unfold", "kernel=3", {{1, 64, 56, 56}},
                  [](const Tensor& x) { return unfold(x, 3, {.padding = 1}); });
  add_timed_image(cases, "max_pool2d", "kernel=3,stride=2", {{8, 64, 112, 112}},
                  [](const Tensor& x) { return max_pool2d(x, 3, {.stride = 2, .padding = 1}); });
  add_timed_image(cases, "avg_pool2d", "kernel=2", {{8, 64, 112, 112}},
                  [](const Tensor& x) { return avg_pool2d(x, 2); });
  add_timed_image(cases, "resize", "size=128,interpolation=bilinear", {{1, 256, 64, 64}},
                  [](const Tensor& x) { return resize(x, 128, Interpolation::bilinear); });
}

}  // namespace treadle::conformance

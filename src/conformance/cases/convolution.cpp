#include <fmt/core.h>

#include "conformance/case.h"
#include "conformance/cases/products.h"
#include "conformance/inputs.h"
#include "treadle/ops/image.h"

namespace treadle::conformance {
namespace {

/// With three axes, the heights of the options are ignored.
struct Convolution {
  Shape x;
  Shape weight;
  Conv2dOptions options = {};
  bool transposed = false;
  Size2d output_padding = 0;
  DType dtype = DType::f32;
  View view = View::dense;

  std::string op() const { return fmt::format("conv{}{}d", transposed ? "_transpose" : "", x.rank() - 2); }

  std::string params() const {
    const auto pair = [](Size2d size) { return text({size.height, size.width}); };
    return fmt::format("x={}{},weight={},stride={},padding={},dilation={},groups={},view={}{}", name(dtype), text(x),
                       text(weight), pair(options.stride), pair(options.padding), pair(options.dilation),
                       options.groups, name(view), transposed ? ",output_padding=" + pair(output_padding) : "");
  }

  Operands draw(Random& random) const {
    return {viewed(floats(random, x, dtype), view), viewed(floats(random, weight, dtype), view)};
  }

  /// Found with an empty batch, which costs nothing.
  Shape result_shape(Random& random) const {
    Convolution thin = *this;
    thin.x[0] = 0;
    const Operands operands = thin.draw(random);
    Shape shape = (*this)(std::array{operands[0].tensor, operands[1].tensor})[0].shape();
    shape[0] = x[0];
    return shape;
  }

  std::vector<Tensor> operator()(std::span<const Tensor> in) const {
    if (x.rank() == 4) {
      return {transposed ? conv_transpose2d(in[0], in[1], options, output_padding) : conv2d(in[0], in[1], options)};
    }
    const Conv1dOptions row{options.stride.width, options.padding.width, options.dilation.width, options.groups};
    return {transposed ? conv_transpose1d(in[0], in[1], row, output_padding.width) : conv1d(in[0], in[1], row)};
  }
};

Draw draw_forward(const Convolution& c) {
  return [=](Random& random) { return c.draw(random); };
}

Draw draw_backward(const Convolution& c) {
  return [=](Random& random) {
    Operands operands = c.draw(random);
    operands.emplace_back(floats(random, c.result_shape(random), c.dtype));
    return operands;
  };
}

/// The weights of one channel of the result, or of the input.
std::int64_t most_terms(const Convolution& c) {
  const std::int64_t taps = c.weight[-1] * (c.x.rank() == 4 ? c.weight[2] : 1);
  return std::max(c.weight[0] / c.options.groups, c.weight[1]) * taps;
}

void add_forward(Cases& cases, const Convolution& c) {
  add_sums_of_products(cases, c.op(), c.params(), draw_forward(c), c, most_terms(c));
}

/// A weight's gradient has a term for each window of each image. Those in the padding are zeros, and round nothing.
void add_both_ways(Cases& cases, const Convolution& c) {
  add_forward(cases, c);
  const std::int64_t pixels = c.x[0] * c.x[-1] * (c.x.rank() == 4 ? c.x[2] : 1);
  add_sums_of_products(cases, c.op() + "_backward", c.params(), draw_backward(c), backward(c),
                       std::max(most_terms(c), pixels));
}

void add_timed_convolution(Cases& cases, const Convolution& c, std::int64_t places, bool backward_too = false) {
  const double flops = 2.0 * static_cast<double>(c.x[0] * c.weight.count() * places);
  add_timed(cases, c.op(), c.params(), draw_forward(c), c, flops);
  if (backward_too) add_timed(cases, c.op() + "_backward", c.params(), draw_backward(c), backward(c), 3 * flops);
}

}  // namespace

// NOLINTBEGIN(custom-unnamed-inner-aggregate): the options hold only numbers.
void add_convolution_cases(Cases& cases) {
  // Rows that continue each other and rows that do not, shorter and longer than a vector, at each kind of stride.
  const std::array<Conv2dOptions, 7> motions{{{},
                                              {.padding = 1},
                                              {.stride = 2, .padding = 1},
                                              {.stride = {1, 2}, .padding = {0, 1}},
                                              {.stride = {2, 3}, .padding = {4, 2}},
                                              {.padding = 2, .dilation = 2},
                                              {.stride = {3, 1}, .dilation = {1, 2}}}};
  for (Conv2dOptions options : motions) {
    for (const std::int64_t width : {5, 38}) {
      options.groups = 1;
      add_both_ways(cases, {{2, 2, 5, width}, {3, 2, 3, 3}, options});
      options.groups = 3;
      add_both_ways(cases, {{2, 3, 5, width}, {3, 1, 3, 3}, options});
    }
  }
  add_both_ways(cases, {{2, 6, 4, 5}, {4, 3, 2, 3}, {.groups = 2}});
  add_both_ways(cases, {{1, 2, 4, 5}, {6, 1, 2, 3}, {.groups = 2}});
  add_both_ways(cases, {{1, 4, 4, 5}, {2, 2, 2, 3}, {.groups = 2}});
  add_both_ways(cases, {{2, 5, 3, 7}, {7, 5, 1, 1}});
  add_both_ways(cases, {{1, 5, 3, 7}, {7, 5, 1, 1}, {.stride = 2, .padding = 1}});
  add_both_ways(cases, {{1, 2, 1, 1}, {2, 2, 3, 3}, {.padding = 1}});
  add_both_ways(cases, {{1, 5, 7, 8}, {5, 1, 7, 7}, {.padding = 1, .groups = 5}});
  // Strides and dilations with a common factor, which leave some pixels under no window.
  add_both_ways(cases,
                {{2, 6, 9, 21}, {6, 3, 3, 3}, {.stride = {2, 4}, .padding = 1, .dilation = {2, 6}, .groups = 2}});
  add_both_ways(cases, {{1, 66, 2, 3}, {67, 66, 1, 2}});
  // Several blocks of the depth, of a window's taps and of the windows, and several tasks.
  add_both_ways(cases, {{1, 31, 3, 4}, {5, 31, 3, 3}, {.padding = 1}});
  add_both_ways(cases, {{1, 2, 18, 17}, {2, 2, 17, 16}});
  add_both_ways(cases, {{1, 3, 17, 19}, {13, 3, 3, 3}, {.padding = 1}});
  add_both_ways(cases, {{1, 5, 33, 31}, {5, 1, 3, 3}, {.padding = 1, .groups = 5}});
  // Channels and pixels enough for Winograd's tiles: whole and ragged, in one block and several.
  add_both_ways(cases, {{1, 16, 14, 14}, {16, 16, 3, 3}, {.padding = 1}});
  add_forward(cases, {{2, 34, 13, 15}, {32, 17, 3, 3}, {.padding = 1, .groups = 2}});
  add_forward(cases, {{1, 16, 3, 83}, {51, 16, 3, 3}, {.padding = {0, 3}}});
  add_forward(cases, {{1, 34, 21, 7}, {34, 16, 3, 3}, {.padding = {1, 0}, .groups = 2}, true});
  add_forward(cases, {{1, 1, 67, 65}, {1, 1, 2, 2}});
  for (const std::int64_t groups : {1, 2})
    add_both_ways(cases, {{0, 2, 4, 5}, {2, 2 / groups, 3, 3}, {.groups = groups}});
  add_forward(cases, {{1, 0, 4, 5}, {2, 0, 3, 3}});
  add_forward(cases, {{1, 2, 4, 5}, {0, 2, 3, 3}});

  add_both_ways(cases, {{2, 3, 41}, {4, 3, 5}, {.stride = 2, .padding = 3, .dilation = 2}});
  add_both_ways(cases, {{2, 5, 41}, {5, 1, 4}, {.padding = 3, .groups = 5}});
  add_both_ways(cases, {{2, 4, 19}, {4, 3, 5}, {.stride = 3, .padding = 1, .groups = 2}, true, 2});
  add_both_ways(cases, {{2, 3, 4, 18}, {3, 2, 4, 4}, {.stride = 2, .padding = 1}, true});
  add_both_ways(cases, {{1, 3, 4, 5}, {3, 1, 2, 3}, {.stride = {3, 2}, .groups = 3}, true, {2, 1}});
  add_both_ways(cases, {{1, 3, 4, 18}, {3, 2, 2, 3}, {.dilation = 3}, true, 2});
  add_both_ways(cases, {{1, 3, 4, 5}, {3, 2, 1, 1}, {.dilation = 2}, true, 1});

  for (const bool transposed : {false, true}) {
    for (const DType dtype : {DType::f16, DType::bf16}) {
      add_forward(cases, {.x = {2, 3, 4, 5}, .weight = {3, 3, 2, 2}, .transposed = transposed, .dtype = dtype});
    }
    for (const View view : std::span(kViews).subspan(1)) {
      add_forward(cases, {.x = {2, 3, 4, 5}, .weight = {3, 3, 2, 2}, .transposed = transposed, .view = view});
    }
  }

  add_timed_convolution(cases, {{8, 64, 56, 56}, {64, 64, 3, 3}, {.padding = 1}}, 3136, true);
  add_timed_convolution(cases, {{1, 256, 32, 32}, {256, 256, 3, 3}, {.padding = 1}}, 1024);
  add_timed_convolution(cases, {{8, 3, 224, 224}, {64, 3, 7, 7}, {.stride = 2, .padding = 3}}, 12544);
  add_timed_convolution(cases, {{8, 144, 56, 56}, {144, 1, 3, 3}, {.padding = 1, .groups = 144}}, 3136, true);
  add_timed_convolution(cases, {{4, 128, 32, 32}, {128, 64, 4, 4}, {.stride = 2, .padding = 1}, true}, 1024);
}
// NOLINTEND(custom-unnamed-inner-aggregate)

}  // namespace treadle::conformance

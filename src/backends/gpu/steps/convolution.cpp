#include "ops/convolution.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/gpu/calls/convolution.h"
#include "backends/gpu/steps.h"
#include "backends/gpu/steps/matmul.h"

namespace treadle::gpu {
namespace {

using Part = ops::Convolution::Part;

/// With fewer rows, as in a depthwise convolution, nearly all of a tile would be wasted.
constexpr std::int64_t kLeastTiledRows = 3;
constexpr std::int64_t kItemsForEachUnit = 2048;
constexpr std::int64_t kLeastTermsOfAnItem = 16;
/// One item adds up all the parts of a sum.
constexpr std::int64_t kMostParts = 1024;

// All that lies within a plane is below ops::kPixelLimit.

PointGrid grid(std::int64_t planes, std::int64_t height, std::int64_t width) {
  return {planes, static_cast<i32>(height), static_cast<i32>(width)};
}

GridPace pace(std::int64_t plane, std::int64_t down = 1, std::int64_t across = 1) {
  return {plane, static_cast<i32>(down), static_cast<i32>(across)};
}

std::int64_t points(const PointGrid& grid) { return grid.planes * grid.height * grid.width; }

/// The distances in one of the three tensors.
struct Planes {
  Planes(const ops::Convolution& op, Part part)
      : shape(op.shape(part)),
        plane(shape[2] * shape[3]),
        stack(shape[1] * plane),
        group(part == Part::weight ? op.outputs_each * stack : stack / op.groups) {}

  GridMatrix matrix(GridPace outer, GridPace inner, std::int64_t top = 0, std::int64_t left = 0) const {
    return {group,
            outer,
            inner,
            static_cast<i32>(top),
            static_cast<i32>(left),
            static_cast<i32>(shape[2]),
            static_cast<i32>(shape[3])};
  }

  Shape shape;
  /// Along axes 1 and 0.
  std::int64_t plane;
  std::int64_t stack;
  std::int64_t group;
};

/// The weight times the image's patches.
ConvolutionCall features_product(const ops::Convolution& op) {
  const auto& [down, across] = op.windows;
  const Planes image(op, Part::image);
  const Planes weight(op, Part::weight);
  const Planes features(op, Part::features);
  return {.tiling = {.rows = op.outputs_each},
          .columns = grid(op.batch, down.places, across.places),
          .depth = grid(op.inputs_each, down.kernel, across.kernel),
          .left = weight.matrix(pace(weight.stack), pace(weight.plane)),
          .right = image.matrix(pace(image.stack, down.stride, across.stride),
                                pace(image.plane, down.dilation, across.dilation), -down.padding, -across.padding),
          .result = features.matrix(pace(features.plane), pace(features.stack))};
}

/// The features times the transpose of those patches.
ConvolutionCall weight_product(const ops::Convolution& op) {
  ConvolutionCall call = features_product(op);
  std::swap(call.left, call.result);
  std::swap(call.columns, call.depth);
  std::swap(call.right.outer, call.right.inner);
  call.is_right_along_depth = 1;
  return call;
}

/// Pixels of one axis that lie a stride apart. The same taps reach them all, so they are a convolution of the features
/// at stride 1.
struct Phase {
  std::int64_t first_pixel;
  std::int64_t pixels;
  std::int64_t first_tap;
  std::int64_t taps;
  /// Of the window whose first such tap is on the first pixel. It may lie outside the features.
  std::int64_t first_place;
  /// From one of those taps to the next.
  std::int64_t tap_step;
  std::int64_t place_step;
};

/// Those that have both pixels and taps.
std::vector<Phase> phases_of(const ops::Slide& slide) {
  const std::int64_t common = std::gcd(slide.stride, slide.dilation);
  const std::int64_t tap_step = slide.stride / common;
  std::vector<Phase> phases;
  for (std::int64_t tap = 0; tap < std::min(tap_step, slide.kernel); ++tap) {
    const std::int64_t reached = ops::Windows::position(slide, 0, tap);
    const std::int64_t pixel = (reached % slide.stride + slide.stride) % slide.stride;
    if (pixel >= slide.size) continue;
    phases.push_back({pixel, ceil_divide(slide.size - pixel, slide.stride), tap,
                      ceil_divide(slide.kernel - tap, tap_step), (pixel - reached) / slide.stride, tap_step,
                      -slide.dilation / common});
  }
  return phases;
}

ConvolutionCall image_product(const ops::Convolution& op, const Phase& down, const Phase& across) {
  const Planes image(op, Part::image);
  const Planes weight(op, Part::weight);
  const Planes features(op, Part::features);
  return {.tiling = {.rows = op.inputs_each},
          .columns = grid(op.batch, down.pixels, across.pixels),
          .depth = grid(op.outputs_each, down.taps, across.taps),
          .left = weight.matrix(pace(weight.plane), pace(weight.stack, down.tap_step, across.tap_step), down.first_tap,
                                across.first_tap),
          .right = features.matrix(pace(features.stack), pace(features.plane, down.place_step, across.place_step),
                                   down.first_place, across.first_place),
          .result = image.matrix(pace(image.plane), pace(image.stack, op.windows.down.stride, op.windows.across.stride),
                                 down.first_pixel, across.first_pixel)};
}

/// Cuts long sums where an item for each would not fill the device.
void cut_for_points(const Target& target, ConvolutionCall& call) {
  const std::int64_t wanted = std::min(
      {kItemsForEachUnit * target.compute_units / call.part_step, call.tiling.depth / kLeastTermsOfAnItem, kMostParts});
  if (wanted <= 1) return;
  call.parts_across = static_cast<i32>(std::min<std::int64_t>(wanted, call.depth.width));
  call.tiling.parts = wanted / call.parts_across * call.parts_across;
}

/// `call` has its rows, grids and matrices, and this adds the rest.
void write_product(Recipe& recipe, const NodeSpec& spec, ConvolutionCall call, Operand left, Operand right) {
  const std::int64_t rows = call.tiling.rows;
  const std::int64_t columns = points(call.columns);
  const std::int64_t depth = points(call.depth);
  call.groups = spec.op.as<ops::Convolution>()->groups;
  call.part_step = spec.outputs[0].shape.count();
  call.tiling = {rows, columns, depth, 1, depth};
  call.parts_across = 1;

  const bool is_tiled = rows >= kLeastTiledRows;
  const std::int64_t sums = call.groups * rows * columns;
  // Parts are added over the whole result, so one phase of several has none.
  if (sums == call.part_step) {
    if (is_tiled) {
      call.tiling = tiling_for(recipe.target(), call.groups, rows, columns, depth);
    } else {
      cut_for_points(recipe.target(), call);
    }
  }
  const PartialSums parts(recipe, spec.outputs[0], call.tiling.parts);
  recipe.launch({"convolution.cl"}, is_tiled ? "convolve_tiles" : "convolve_points",
                is_tiled ? groups_for(call.tiling, call.groups) : groups_for(sums * call.tiling.parts),
                {left, right, parts.destination(output(0))}, call);
  parts.write_total(recipe, output(0));
}

void write_image(Recipe& recipe, const NodeSpec& spec, const ops::Convolution& op) {
  std::vector<ConvolutionCall> calls;
  std::int64_t reached = 0;
  const std::vector<Phase> phases_across = phases_of(op.windows.across);
  for (const Phase& down : phases_of(op.windows.down)) {
    for (const Phase& across : phases_across) {
      calls.push_back(image_product(op, down, across));
      reached += down.pixels * across.pixels;
    }
  }
  if (reached < op.windows.pixels()) PartialSums(recipe, spec.outputs[0], 0).write_total(recipe, output(0));
  for (const ConvolutionCall& call : calls) write_product(recipe, spec, call, input(0), input(1));
}

void write_convolution(Recipe& recipe, const NodeSpec& spec) {
  const ops::Convolution& op = *spec.op.as<ops::Convolution>();
  if (op.wanted == Part::image) {
    write_image(recipe, spec, op);
  } else {
    write_product(recipe, spec, op.wanted == Part::weight ? weight_product(op) : features_product(op), input(1),
                  input(0));
  }
}

}  // namespace

Steps convolution_steps() { return {{ops::Convolution::kName, write_convolution}}; }

}  // namespace treadle::gpu

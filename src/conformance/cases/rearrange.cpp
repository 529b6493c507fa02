// The ops of treadle/ops/shape.h. They are made of views and copies, so few cases are needed for each.

#include <fmt/core.h>

#include "conformance/case.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"

namespace treadle::conformance {
namespace {

using enum DType;
using Tensors = std::span<const Tensor>;
using AlongAxis = std::function<std::vector<Tensor>(Tensors, int axis)>;

struct Inputs {
  DType dtype = f32;
  Shape shape = {3, 4, 5};
  View view = View::dense;
  int count = 1;
};

Draw draw_of(const Inputs& p) {
  return [=](Random& random) {
    Operands operands;
    for (int i = 0; i < p.count; ++i) {
      const Tensor x = p.dtype == i64 ? integers(random, p.shape, -100, 100, i64)
                                      : (p.dtype == f32 ? floats(random, p.shape) : weights(random, p.shape, p.dtype));
      operands.emplace_back(viewed(x, p.view));
    }
    return operands;
  };
}

std::string params(const Inputs& p) {
  return fmt::format("dtype={},shape={},view={}", name(p.dtype), text(p.shape), name(p.view));
}

/// Every axis that is worked along has at least 3 elements. A block format's last is not among them.
void add_along_axes(Cases& cases, const char* op, const std::string& variant, int count, const AlongAxis& function) {
  const auto add_one = [&](Inputs p, int axis) {
    p.count = count;
    add_exact(cases, op, fmt::format("{}{},axis={}", variant, params(p), axis), draw_of(p),
              [=](Tensors in) { return function(in, axis); });
  };
  add_one({}, 0);
  add_one({.view = View::transposed}, 1);
  add_one({.view = View::stepped}, -1);
  add_one({.dtype = bf16, .view = View::broadcast}, 2);
  add_one({.dtype = i64, .view = View::padded}, 0);
  add_one({.dtype = q8_0, .shape = {2, 3, 64}, .view = View::padded}, 1);
  add_one({.shape = {0, 3}}, 1);
}

void add_views(Cases& cases) {
  add_along_axes(cases, "select", "", 1, [](Tensors in, int axis) { return as_list(select(in[0], axis, -2)); });
  add_along_axes(cases, "unsqueeze", "", 1, [](Tensors in, int axis) { return as_list(unsqueeze(in[0], axis)); });
  add_along_axes(cases, "squeeze", "", 1,
                 [](Tensors in, int axis) { return as_list(squeeze(slice(in[0], axis, 1, 2), axis)); });
  add_along_axes(cases, "split", "", 1,
                 [](Tensors in, int axis) { return split(in[0], {1, 0, in[0].size(axis) - 1}, axis); });
}

void add_copies(Cases& cases) {
  add_along_axes(cases, "concat", "", 2, [](Tensors in, int axis) {
    return as_list(concat({in[0], slice(in[1], axis, 1, 1), slice(in[1], axis, 1, 3), in[0]}, axis));
  });
  add_along_axes(cases, "stack", "", 2, [](Tensors in, int axis) { return as_list(stack({in[0], in[1]}, axis)); });
  add_along_axes(cases, "repeat", "", 1, [](Tensors in, int axis) { return as_list(repeat(in[0], 3, axis)); });
  add_along_axes(cases, "roll", "", 1, [](Tensors in, int axis) { return as_list(roll(in[0], -7, axis)); });
  add_along_axes(cases, "flip", "", 1, [](Tensors in, int axis) { return as_list(flip(in[0], axis)); });
  add_along_axes(cases, "tile", "", 1, [](Tensors in, int axis) {
    Shape counts = {2, 1, 1, 2};
    counts[axis] = 3;
    return as_list(tile(in[0], counts));
  });
  for (const auto& [label, way] : {std::pair("constant", Padding::constant), std::pair("reflect", Padding::reflect),
                                   std::pair("edge", Padding::edge)}) {
    add_along_axes(cases, "pad", fmt::format("padding={},", label), 1,
                   [padding = way](Tensors in, int axis) { return as_list(pad(in[0], axis, 2, 1, padding, -1.5)); });
  }
}

void add_triangles(Cases& cases) {
  for (const Inputs& p : {Inputs{}, Inputs{.dtype = f16, .shape = {19, 7}, .view = View::transposed},
                          Inputs{.dtype = i64, .view = View::broadcast}, Inputs{.shape = {0, 3}}}) {
    add_exact(cases, "tril", params(p), draw_of(p), [](Tensors in) { return as_list(tril(in[0], 1)); });
    add_exact(cases, "triu", params(p), draw_of(p), [](Tensors in) { return as_list(triu(in[0], -1, 7)); });
  }
}

}  // namespace

void add_rearrange_cases(Cases& cases) {
  add_views(cases);
  add_copies(cases);
  add_triangles(cases);
  const Inputs halves{.shape = {512, 12, 64}, .count = 2};
  add_timed(cases, "concat", params(halves) + ",axis=2", draw_of(halves),
            [](Tensors in) { return as_list(concat({in[0], in[1]}, 2)); });
}

}  // namespace treadle::conformance

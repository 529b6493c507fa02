#include <fmt/core.h>

#include "conformance/cases/lines.h"
#include "treadle/ops/reduce.h"

namespace treadle::conformance {
namespace {

using Tensors = std::span<const Tensor>;

struct Rows {
  Shape shape = {3, 2, 67};
  DType dtype = DType::f32;
  View view = View::dense;
  float epsilon = 1e-5F;
  double spread = 1;
  double mean = 0.5;

  std::string params() const {
    return fmt::format("dtype={},shape={},view={},epsilon={},spread={},mean={}", name(dtype), text(shape), name(view),
                       epsilon, spread, mean);
  }

  Tensor draw(Random& random) const { return viewed(floats(random, shape, dtype, spread, mean), view); }
};

std::vector<Rows> all_rows() {
  std::vector<Rows> rows;
  for (const Shape& shape :
       {Shape{0, 8}, Shape{3, 0}, Shape{4, 1}, Shape{7}, Shape{2, 16}, Shape{1, 576}, Shape{35, 1031}, Shape{4500}}) {
    rows.push_back({.shape = shape});
  }
  for (const DType dtype : kFloatTypes) {
    for (const View view : kViews) rows.push_back({.dtype = dtype, .view = view});
  }
  rows.push_back({.shape = {35, 1031}, .dtype = DType::f16, .view = View::transposed});
  // Near 1e-3 the result depends on epsilon as much as on the input.
  for (const float epsilon : {0.0F, 1e-6F, 1e-5F, 0.1F})
    rows.push_back({.epsilon = epsilon, .spread = 1e-3, .mean = 0});
  rows.push_back({.spread = 0, .mean = 0});
  // The squares overflow f16, and a variance taken as mean(x^2) - mean(x)^2 cancels.
  rows.push_back({.dtype = DType::f16, .spread = 1000});
  rows.push_back({.mean = 1000});
  return rows;
}

template <class Norm>
void add_norm(Cases& cases, const char* op, Norm norm) {
  for (const Rows& p : all_rows()) {
    add(
        cases, op, p.params(), [=](Random& random) -> Operands { return {p.draw(random)}; },
        [=](auto in) { return norm(in[0], p.epsilon); });
  }
  add(
      cases, op, "dead_rows=1",
      [](Random& random) -> Operands {
        const std::int64_t live = random.integer(1, 7);
        return {with_poisoned_rows(floats(random, {8, 3, 35}), live), row_limit(live)};
      },
      [=](auto in) { return norm(with_live_rows(in[0], in[1]), 1e-5F); });
}

/// The sizes of the three terms of the gradient, and what the error of the mean does to the last.
Tensor gradient_magnitudes(bool centered, float epsilon, const Tensor& input, const Tensor& gradient) {
  const auto average = [](const Tensor& values) { return mean(values, -1, true); };
  const Tensor x = cast(input, DType::f32);
  const Tensor deviations = centered ? x - average(x) : x;
  const Tensor inverse = rsqrt(average(square(deviations)) + epsilon);
  const Tensor y = abs(deviations) * inverse;
  const Tensor g = finite_sizes(gradient);
  const Tensor terms = g + y * average(g * y);
  if (!centered) return terms * inverse;
  return (terms + average(g) + average(abs(x)) * inverse * (average(g * y) + y * average(g))) * inverse;
}

void add_norm_backward(Cases& cases, const std::string& op, bool centered) {
  const auto norm = [=](float epsilon) -> TensorFunction {
    return [=](Tensors in) { return as_list(centered ? layer_norm(in[0], epsilon) : rms_norm(in[0], epsilon)); };
  };
  for (const Rows& p : all_rows()) {
    // A broadcast tensor cannot be a parameter, but it can be a gradient.
    Rows input = p;
    if (p.view == View::broadcast || p.view == View::splat) input.view = View::dense;
    const Rows gradient{.shape = p.shape, .dtype = p.dtype, .view = p.view};
    add_rounded(
        cases, op + "_backward", p.params(),
        [=](Random& random) -> Operands { return {input.draw(random), gradient.draw(random)}; },
        backward(norm(p.epsilon)),
        [=](Tensors in) { return as_list(gradient_magnitudes(centered, p.epsilon, in[0], in[1])); },
        3 * row_roundings(p.shape[-1]) + 16);
  }
  add_timed_lines(cases, op, {2048, 2048}, -1, norm(1e-5F));
  add_timed_lines(cases, op + "_backward", {2048, 2048}, -1, backward(norm(1e-5F)), 2);
}

Bounded group_norm(const Bounded& x, std::int64_t groups, float epsilon) {
  const Bounded rows{reshape(x.value, {x.value.size(0) * groups, x.value.count() / (x.value.size(0) * groups)}),
                     x.error};
  return {treadle::group_norm(x.value, groups, epsilon), layer_norm(rows, epsilon).error};
}

void add_group_norm(Cases& cases) {
  std::vector<Rows> all = {{.shape = {2, 6}}, {.shape = {2, 6, 0}}, {.shape = {2, 12, 33, 35}}};
  for (const View view : kViews) all.push_back({.shape = {2, 6, 3, 19}, .view = view});
  for (const DType dtype : {DType::f16, DType::bf16})
    all.push_back({.shape = {2, 6, 19}, .dtype = dtype, .spread = 1000});
  for (const float epsilon : {0.0F, 0.1F})
    all.push_back({.shape = {2, 6, 19}, .epsilon = epsilon, .spread = 1e-3, .mean = 0});
  for (const Rows& p : all) {
    const Draw draw = [=](Random& random) -> Operands { return {p.draw(random)}; };
    add(cases, "group_norm", "groups=2," + p.params(), draw, [=](auto in) { return group_norm(in[0], 2, p.epsilon); });
  }
  add_timed_lines(cases, "group_norm", {2, 320, 64, 64}, 1,
                  [](Tensors in) { return as_list(group_norm(in[0], 32, 1e-5F)); });
}

void add_l2_norm(Cases& cases) {
  for (const Rows& p : all_rows()) {
    const auto unit = [=](Tensors in) { return as_list(l2_norm(in[0], p.epsilon)); };
    add_rounded(
        cases, "l2_norm", p.params(), [=](Random& random) -> Operands { return {p.draw(random)}; }, unit, unit,
        row_roundings(p.shape[-1]) / 2 + 8);
  }
  for (const Rows& p : {Rows{}, Rows{.dtype = DType::f16, .view = View::stepped}, Rows{.epsilon = 100}}) {
    const auto magnitudes = [=](Tensors in) {
      const Tensor x = finite_sizes(in[0]);
      const Tensor g = finite_sizes(in[1]);
      const Tensor length = clamp(sqrt(sum(square(x), -1, true)), p.epsilon, INFINITY);
      return as_list((g + x * sum(g * x, -1, true) / square(length)) / length);
    };
    add_rounded(
        cases, "l2_norm_backward", p.params(),
        [=](Random& random) -> Operands { return {p.draw(random), p.draw(random)}; },
        backward([=](Tensors in) { return as_list(l2_norm(in[0], p.epsilon)); }), magnitudes,
        3 * row_roundings(p.shape[-1]) + 16);
  }
  add_timed_lines(cases, "l2_norm", {2048, 1024}, -1, [](Tensors in) { return as_list(l2_norm(in[0], 1e-12F)); });
}

}  // namespace

void add_norm_cases(Cases& cases) {
  add_norm(cases, "rms_norm", [](const auto& x, float epsilon) { return rms_norm(x, epsilon); });
  add_norm(cases, "layer_norm", [](const auto& x, float epsilon) { return layer_norm(x, epsilon); });
  add_norm_backward(cases, "rms_norm", false);
  add_norm_backward(cases, "layer_norm", true);
  add_group_norm(cases);
  add_l2_norm(cases);
}

}  // namespace treadle::conformance

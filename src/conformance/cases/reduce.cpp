#include "treadle/ops/reduce.h"

#include "conformance/cases/lines.h"

namespace treadle::conformance {
namespace {

using Tensors = std::span<const Tensor>;
using AlongAxis = Tensor (*)(const Tensor&, int, bool);

std::vector<Lines> reduced_lines(bool with_integers, bool with_empty_axis) {
  std::vector<Lines> all = {
      {.shape = {1}},
      {.shape = {0, 5}},
      {.shape = {5, 1, 3}, .axis = 1},
      {.shape = {70, 3}},
      {.shape = {2, 3, 2, 4, 5}, .axis = 1, .view = View::transposed},
      // Several blocks and tasks: along one line, across many, and across too few for a vector.
      {.shape = {20011}},
      {.shape = {1061, 70}, .axis = 0},
      {.shape = {2, 1100, 3}, .axis = 1, .dtype = DType::bf16},
      {.shape = {3, 2100}, .axis = 0},
      {.shape = {5, 2100}, .data = LineData::special},
      {.shape = {1030, 17}, .axis = 0, .data = LineData::special},
      {.shape = {2, 2100}, .data = LineData::tied},
      {.shape = {4200}, .data = LineData::masked},
      {.shape = {40, 19}, .axis = 0, .data = LineData::tied},
      {.shape = {8, 19}, .data = LineData::masked},
      {.dtype = DType::f16, .mean = 1000},
      {.shape = {37, 19}, .axis = 0, .dtype = DType::f16},
  };
  for (const View view : kViews) {
    for (const int axis : {1, 2}) all.push_back({.shape = {3, 35, 18}, .axis = axis, .view = view});
  }
  if (with_empty_axis) all.insert(all.end(), {{.shape = {3, 0}}, {.shape = {0, 20}, .axis = 0}});
  if (!with_integers) return all;
  for (const DType dtype : {DType::i8, DType::i32, DType::i64}) {
    all.push_back({.shape = {2, 1100}, .dtype = dtype, .view = View::stepped});
    all.push_back({.shape = {35, 18}, .axis = 0, .dtype = dtype, .data = LineData::tied});
  }
  return all;
}

TensorFunction along(AlongAxis reduce, int axis) {
  return [=](Tensors in) { return as_list(reduce(in[0], axis, axis == 1)); };
}

void add_sums(Cases& cases, const char* op, AlongAxis reduce, Tensor (*whole)(const Tensor&), bool with_integers) {
  for (const Lines& lines : reduced_lines(with_integers, true)) {
    const TensorFunction function = along(reduce, lines.axis);
    const auto magnitudes = [=](Tensors in) { return function(as_list(finite_sizes(in[0]))); };
    add_rounded(cases, op, lines.params(), lines.operand(), function, magnitudes, sum_roundings(lines.length()));
  }
  for (const View view : {View::dense, View::transposed}) {
    add_rounded(
        cases, op, fmt::format("axis=all,view={}", name(view)), Lines{.view = view}.operand(),
        [=](Tensors in) { return as_list(whole(in[0])); },
        [=](Tensors in) { return as_list(whole(finite_sizes(in[0]))); }, sum_roundings(Lines{}.shape.count()));
  }
}

void add_picks(Cases& cases, const char* op, AlongAxis reduce) {
  for (const Lines& lines : reduced_lines(true, false)) {
    add_exact(cases, op, lines.params(), lines.operand(), along(reduce, lines.axis));
  }
  for (const Shape& shape : {Shape{20, 3}, Shape{8, 35, 18}}) {
    add_exact(
        cases, op, "dead_rows=1,shape=" + text(shape),
        [=](Random& random) { return lines_with_dead_rows(random, shape); },
        [=](Tensors in) { return as_list(reduce(with_live_rows(in[0], in[1]), 1, false)); });
  }
}

/// The relative error of the sum is the absolute error of its logarithm.
void add_logsumexp(Cases& cases) {
  for (const Lines& lines : reduced_lines(false, true)) {
    const TensorFunction function = along(logsumexp, lines.axis);
    const auto ones = [=](Tensors in) { return as_list(finite_map(function(in)[0], [](double) { return 1; })); };
    add_rounded(cases, "logsumexp", lines.params(), lines.operand(), function, ones,
                exponential_roundings(sum_roundings(lines.length()), lines.length()));
  }
}

void add_cumsum(Cases& cases) {
  for (const Lines& lines : reduced_lines(true, true)) {
    const auto function = [=](Tensors in) { return as_list(cumsum(in[0], lines.axis)); };
    const auto magnitudes = [=](Tensors in) { return function(as_list(finite_sizes(in[0]))); };
    add_rounded(cases, "cumsum", lines.params(), lines.operand(), function, magnitudes, sum_roundings(lines.length()));
  }
  const Lines lines{.shape = {2, 1100}};
  const TensorFunction function = backward([](Tensors in) { return as_list(cumsum(in[0], -1)); });
  add_rounded(
      cases, "cumsum_backward", lines.params(),
      [=](Random& random) -> Operands { return {lines.draw(random), lines.draw(random)}; }, function,
      [=](Tensors in) { return function(std::vector{in[0], finite_sizes(in[1])}); }, sum_roundings(lines.length()));
}

void add_timed_reduction(Cases& cases, const char* op, AlongAxis reduce, const Shape& shape, int axis) {
  add_timed_lines(cases, op, shape, axis, along(reduce, axis));
}

}  // namespace

void add_reduce_cases(Cases& cases) {
  add_sums(cases, "sum", sum, sum, true);
  add_sums(cases, "mean", mean, mean, false);
  add_picks(cases, "max", max);
  add_picks(cases, "min", min);
  add_picks(cases, "argmax", argmax);
  add_picks(cases, "argmin", argmin);
  add_logsumexp(cases);
  add_cumsum(cases);

  add_timed_reduction(cases, "sum", sum, {2048, 2048}, -1);
  add_timed_reduction(cases, "sum", sum, {2048, 2048}, 0);
  add_timed_reduction(cases, "sum", sum, {1 << 22}, 0);
  add_timed_reduction(cases, "max", max, {2048, 2048}, -1);
  add_timed_reduction(cases, "argmax", argmax, {32, 150000}, -1);
  add_timed_reduction(cases, "logsumexp", logsumexp, {32, 150000}, -1);
  add_timed_lines(cases, "cumsum", {2048, 2048}, -1, [](Tensors in) { return as_list(cumsum(in[0], -1)); });
}

}  // namespace treadle::conformance

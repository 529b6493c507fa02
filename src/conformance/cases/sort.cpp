#include "conformance/cases/lines.h"
#include "treadle/ops/reduce.h"

namespace treadle::conformance {
namespace {

using Tensors = std::span<const Tensor>;

std::vector<Tensor> both(const Sorted& sorted) { return {sorted.values, sorted.indices}; }

std::vector<Lines> sorted_lines() {
  std::vector<Lines> all = {
      {.shape = {1}},
      {.shape = {0, 5}},
      {.shape = {3, 0}},
      {.shape = {5, 1031}},
      {.shape = {70, 3}, .axis = 0},
      {.shape = {2, 300}, .dtype = DType::f16},
      {.shape = {2, 300}, .dtype = DType::bf16, .view = View::stepped},
  };
  for (const View view : kViews) all.push_back({.axis = 1, .view = view});
  for (const Shape& shape : {Shape{9, 13}, Shape{9, 150}}) {
    for (const LineData data : {LineData::tied, LineData::masked, LineData::special}) {
      all.push_back({.shape = shape, .data = data});
    }
    for (const DType dtype : {DType::i8, DType::i32, DType::i64}) all.push_back({.shape = shape, .dtype = dtype});
  }
  return all;
}

}  // namespace

void add_sort_cases(Cases& cases) {
  for (const Lines& lines : sorted_lines()) {
    add_exact(cases, "sort", lines.params(), lines.operand(),
              [=](Tensors in) { return both(sort(in[0], lines.axis)); });
    add_exact(cases, "argsort", "order=descending," + lines.params(), lines.operand(),
              [=](Tensors in) { return as_list(argsort(in[0], lines.axis, Order::descending)); });
    const std::int64_t k = lines.length() / 12 + std::min<std::int64_t>(lines.length(), 1);
    add_exact(cases, "top_k", fmt::format("k={},{}", k, lines.params()), lines.operand(),
              [=](Tensors in) { return both(top_k(in[0], k, lines.axis)); });
  }
  for (const std::int64_t k : {0, 1, 50, 200, 3000}) {
    const Lines lines{.shape = {5003}};
    add_exact(cases, "top_k", fmt::format("k={},{}", k, lines.params()), lines.operand(),
              [=](Tensors in) { return both(top_k(in[0], k)); });
  }
  add_exact(
      cases, "top_k", "dead_rows=1", [](Random& random) { return lines_with_dead_rows(random, {8, 3, 35}); },
      [](Tensors in) { return both(top_k(with_live_rows(in[0], in[1]), 2)); });

  add_timed_lines(cases, "sort", {256, 4096}, -1, [](Tensors in) { return both(sort(in[0])); });
  add_timed_lines(cases, "top_k", {32, 150000}, -1, [](Tensors in) { return both(top_k(in[0], 50)); });
  add_timed_lines(cases, "top_k", {4096, 128}, -1, [](Tensors in) { return both(top_k(in[0], 8)); });
}

}  // namespace treadle::conformance

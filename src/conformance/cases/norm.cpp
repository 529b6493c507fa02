#include <fmt/core.h>

#include "conformance/case.h"
#include "conformance/inputs.h"
#include "core/tensor_data.h"

namespace treadle::conformance {
namespace {

struct Rows {
  Shape shape = {3, 2, 67};
  DType dtype = DType::f32;
  View view = View::dense;
  float epsilon = 1e-5F;
  double spread = 1;
  double mean = 0.5;
};

std::vector<Rows> all_rows() {
  std::vector<Rows> rows;
  for (const Shape& shape :
       {Shape{0, 8}, Shape{3, 0}, Shape{4, 1}, Shape{7}, Shape{2, 16}, Shape{1, 576}, Shape{35, 1031}}) {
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
        cases, op,
        fmt::format("dtype={},shape={},view={},epsilon={},spread={},mean={}", name(p.dtype), text(p.shape),
                    name(p.view), p.epsilon, p.spread, p.mean),
        [=](Random& random) -> Operands {
          return {viewed(floats(random, p.shape, p.dtype, p.spread, p.mean), p.view)};
        },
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

}  // namespace

void add_norm_cases(Cases& cases) {
  add_norm(cases, "rms_norm", [](const auto& x, float epsilon) { return rms_norm(x, epsilon); });
  add_norm(cases, "layer_norm", [](const auto& x, float epsilon) { return layer_norm(x, epsilon); });
}

}  // namespace treadle::conformance

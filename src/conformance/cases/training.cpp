#include <fmt/core.h>

#include "conformance/case.h"
#include "conformance/inputs.h"
#include "core/apply.h"
#include "ops/adamw_step.h"
#include "treadle/ops/data.h"
#include "treadle/ops/elementwise.h"

namespace treadle::conformance {
namespace {

using In = ops::AdamWStep::Input;

struct Step {
  Shape shape = {3, 2, 67};
  DType dtype = DType::f32;
  View view = View::dense;
  double steps = 3;
};

Draw operands(const Step& p) {
  return [=](Random& random) -> Operands {
    return {viewed(floats(random, p.shape, p.dtype), p.view),
            viewed(floats(random, p.shape), p.view),
            viewed(floats(random, p.shape, DType::f32, 0.25, 1), p.view),
            viewed(floats(random, p.shape, p.dtype), p.view),
            floats(random, {}, DType::f32, 0.01, 0.1),
            floats(random, {}, DType::f32, 0, p.steps)};
  };
}

// Each setting is large enough that leaving it out fails.
std::vector<Tensor> step(std::span<const Tensor> in) {
  return apply_all(ops::AdamWStep{0.8, 0.9, 0.01, 0.3}, {in.begin(), in.end()});
}

/// Bounds on the terms of each result, from the operands after the step. The corrections multiply by at most 5.
std::vector<Tensor> magnitudes(std::span<const Tensor> in) {
  const auto size = [&](In input) { return abs(cast(in[input], DType::f32)); };
  const Tensor mean = size(In::kMean) + size(In::kGradient);
  return {size(In::kParameter) + mean * in[In::kLearningRate] * 5 / sqrt(size(In::kMeanSquare)), mean,
          size(In::kMeanSquare)};
}

}  // namespace

void add_training_cases(Cases& cases) {
  std::vector<Step> steps = {{.shape = {}}, {.shape = {0, 4}}, {.shape = {35, 1031}}, {.steps = 1}, {.steps = 100000}};
  for (const DType dtype : kFloatTypes) {
    for (const View view : kWritableViews) steps.push_back({.dtype = dtype, .view = view});
  }
  for (const Step& p : steps) {
    const std::string params =
        fmt::format("dtype={},shape={},view={},steps={}", name(p.dtype), text(p.shape), name(p.view), p.steps);
    add_rounded(cases, "adamw_step", params, operands(p), step, magnitudes, 8);
  }
  add_timed(cases, "adamw_step", "dtype=f32,shape=[2048,2048]", operands({.shape = {2048, 2048}}), step);
}

}  // namespace treadle::conformance

#include "ops/lstm.h"

#include <fmt/core.h>

#include <cmath>

#include "conformance/case.h"
#include "conformance/elements.h"
#include "conformance/inputs.h"
#include "core/apply.h"
#include "treadle/ops/recurrent.h"

namespace treadle::conformance {
namespace {

using In = std::span<const Tensor>;

struct Layer {
  std::int64_t time = 3;
  std::int64_t batch = 2;
  std::int64_t in = 5;
  std::int64_t width = 7;
  DType dtype = DType::f32;
  View view = View::dense;
  bool packed = false;
  double spread = 1;

  std::string text() const {
    return fmt::format("dtype={},view={},time={},batch={},in={},width={},packed={:d},spread={}", name(dtype),
                       name(view), time, batch, in, width, packed, spread);
  }

  double flops() const { return static_cast<double>(8 * time * batch * width * (in + width)); }
};

/// With rows of weight_hh whose sizes add up to about 1, a bound on the error does not grow from step to step.
Operands draw(const Layer& p, Random& random) {
  const auto some = [&](const Shape& shape, double spread) {
    return viewed(floats(random, shape, p.dtype, spread), p.view);
  };
  return {some({p.time, p.batch, p.in}, p.spread),
          Operand(some({4 * p.width, p.in}, 1 / std::sqrt(p.in + 1)), p.packed),
          Operand(some({4 * p.width, p.width}, 1 / static_cast<double>(p.width + 1)), p.packed),
          some({4 * p.width}, 0.5),
          some({4 * p.width}, 0.5),
          some({p.batch, p.width}, 1),
          some({p.batch, p.width}, 1)};
}

std::vector<Tensor> run_layer(In in) {
  const LstmResult result = lstm(in[0], {in[1], in[2], in[3], in[4]}, {in[5], in[6]});
  return {result.output, result.state.hidden, result.state.cell};
}

/// `result` is a function of `x` that lies within [-1, 1] and is nowhere steeper than `slope`.
Bounded squashed(const Tensor& result, const Bounded& x, double slope) {
  std::vector<double> error = x.error;
  for (double& one : error) one = slope * one + 8 * kRoundoff;
  return rounded(result, std::move(error));
}

/// The reference's results, with the errors that its formula gathers step by step.
std::vector<Bounded> bound_layer(std::span<const Bounded> operands) {
  const std::vector<Tensor> results = run_layer(tensors_of(operands));
  std::vector<Tensor> in;
  for (const Bounded& operand : operands) in.push_back(cast(contiguous(operand.value), DType::f32));
  const std::int64_t width = in[2].size(1);
  Bounded hidden = exact(in[5]);
  Bounded cell = exact(in[6]);
  std::vector<double> output_error;
  for (std::int64_t t = 0; t < in[0].size(0); ++t) {
    const auto gate = [&](std::int64_t which) {
      const auto rows = [&](int input) { return exact(slice(in[input], 0, which * width, (which + 1) * width)); };
      const Bounded total = linear(exact(select(in[0], 0, t)), rows(1)) + (rows(3) + rows(4)) + linear(hidden, rows(2));
      return which == 2 ? squashed(tanh(total.value), total, 1) : squashed(sigmoid(total.value), total, 0.25);
    };
    cell = gate(1) * cell + gate(0) * gate(2);
    hidden = gate(3) * squashed(tanh(cell.value), cell, 1);
    output_error.insert(output_error.end(), hidden.error.begin(), hidden.error.end());
  }
  return {rounded(results[0], output_error), rounded(results[1], hidden.error), rounded(results[2], cell.error)};
}

/// The op alone, on gates and cells that keep each slope away from 0. All its factors but the operands are positive.
void add_backward(Cases& cases, const Layer& p) {
  const Draw draw_steps = [=](Random& random) -> Operands {
    const Shape state{p.batch, p.width};
    return {floats(random, {p.time, p.batch, 4 * p.width}, DType::f32, 0.12, 0.5),
            viewed(floats(random, {p.width, 4 * p.width}, p.dtype, 1 / static_cast<double>(p.width + 1)), p.view),
            floats(random, {p.time + 1, p.batch, p.width}, DType::f32, 0.4),
            floats(random, {p.time, p.batch, p.width}),
            floats(random, state),
            floats(random, state)};
  };
  const auto function = [](In in) { return apply_all(ops::LstmBackward{}, {in.begin(), in.end()}); };
  const auto magnitudes = [=](In in) {
    std::vector<Tensor> sizes;
    for (const Tensor& operand : in) sizes.push_back(abs(operand));
    return function(sizes);
  };
  // At a cell of 1.4, 1 - tanh^2 is 0.2, and magnifies the 4 roundings of tanh eightfold.
  const auto roundings = static_cast<double>(p.time * (4 * p.width + 48));
  add_rounded(cases, "lstm_backward", p.text(), draw_steps, function, magnitudes, roundings);
}

std::vector<Layer> all_layers() {
  std::vector<Layer> layers{{.time = 0},
                            {.batch = 0},
                            {.width = 0},
                            {.time = 1, .batch = 1, .width = 1},
                            {.time = 12, .batch = 1, .width = 32},
                            {.time = 2, .batch = 3, .width = 131},
                            {.time = 2, .batch = 13, .width = 67},
                            {.time = 2, .batch = 197, .width = 5},
                            {.batch = 9, .dtype = DType::f16, .view = View::transposed},
                            {.dtype = DType::bf16, .view = View::padded}};
  for (const View view : kViews) layers.push_back({.view = view});
  return layers;
}

void add_timed_layer(Cases& cases, const Layer& p, bool with_gradients) {
  add_timed(cases, "lstm", p.text(), [=](Random& random) { return draw(p, random); }, run_layer, p.flops());
  if (!with_gradients) return;
  const auto draw_with_gradient = [=](Random& random) {
    Operands operands = draw(p, random);
    operands.emplace_back(floats(random, {p.time, p.batch, p.width}));
    return operands;
  };
  const auto output = [](In in) { return as_list(run_layer(in).front()); };
  add_timed(cases, "lstm_backward", p.text(), draw_with_gradient, backward(output), 3 * p.flops());
}

}  // namespace

void add_lstm_cases(Cases& cases) {
  std::vector<Layer> layers = all_layers();
  layers.push_back({.in = 0});
  layers.push_back({.time = 2, .width = 131, .packed = true});
  layers.push_back({.time = 2, .batch = 197, .width = 9, .packed = true});
  layers.push_back({.batch = 10, .dtype = DType::f16, .packed = true});
  // Gates far into saturation, where exp overflows.
  layers.push_back({.spread = 100});
  for (const Layer& p : layers) {
    cases.push_back({"lstm", p.text(), [=](Random& random) { return draw(p, random); }, run_layer, {bound_layer}});
  }
  add_timed_layer(cases, {.time = 128, .batch = 1, .in = 512, .width = 512}, false);
  add_timed_layer(cases, {.time = 128, .batch = 1, .in = 512, .width = 512, .packed = true}, false);
  add_timed_layer(cases, {.time = 128, .batch = 4, .in = 256, .width = 256}, false);
  add_timed_layer(cases, {.time = 128, .batch = 16, .in = 512, .width = 512}, true);
  for (const Layer& p : all_layers()) add_backward(cases, p);
}

}  // namespace treadle::conformance

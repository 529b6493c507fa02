// Softmax, and the cross-entropy that is made of it.

#include "ops/softmax.h"

#include "conformance/cases/lines.h"
#include "conformance/cases/model_bounds.h"
#include "core/apply.h"
#include "ops/cross_entropy.h"
#include "treadle/ops/loss.h"
#include "treadle/ops/reduce.h"

namespace treadle::conformance {
namespace {

using Tensors = std::span<const Tensor>;

/// Those of the sum of a row's exponentials.
double total_roundings(std::int64_t length) { return exponential_roundings(row_roundings(length), length); }

std::vector<Lines> logit_rows() {
  std::vector<Lines> all = {
      {.shape = {0, 5}},
      {.shape = {4, 1}},
      {.shape = {7}},
      {.shape = {19, 1031}},
      {.shape = {9001}, .spread = 4},
      {.shape = {8, 67}, .data = LineData::masked},
      {.dtype = DType::f16, .spread = 4},
      {.dtype = DType::bf16, .view = View::stepped},
      // Without the peak taken off, exp would overflow or vanish.
      {.mean = 1000},
      {.mean = -1000},
      {.spread = 60},
  };
  for (const View view : kViews) all.push_back({.view = view});
  return all;
}

void add_softmax(Cases& cases, const std::string& op, bool logarithm) {
  const auto along = [=](int axis) -> TensorFunction {
    return [=](Tensors in) { return as_list(logarithm ? log_softmax(in[0], axis) : softmax(in[0], axis)); };
  };
  const auto errors = [=](int axis) -> TensorFunction {
    return [=](Tensors in) {
      const double common = total_roundings(in[0].size(axis));
      const auto of_logarithm = [=](double y) { return common + 4 * std::abs(y); };
      return as_list(logarithm ? finite_map(log_softmax(in[0], axis), of_logarithm) : softmax_errors(in[0], axis));
    };
  };
  std::vector<Lines> all = logit_rows();
  all.insert(all.end(),
             {{.shape = {3, 0}}, {.axis = 0}, {.axis = 1, .view = View::transposed}, {.data = LineData::special}});
  for (const Lines& lines : all) {
    add_rounded(cases, op, lines.params(), lines.operand(), along(lines.axis), errors(lines.axis), 1);
  }
  add_rounded(
      cases, op, "dead_rows=1", [](Random& random) { return lines_with_dead_rows(random, {8, 3, 35}); },
      [=](Tensors in) { return along(-1)(as_list(with_live_rows(in[0], in[1]))); }, errors(-1), 1);

  const auto pull_back = [=](Tensors in) { return as_list(apply(ops::SoftmaxBackward{logarithm}, {in[0], in[1]})); };
  const auto magnitudes = [=](Tensors in) {
    const Tensor p = finite_map(in[0], [=](double y) { return logarithm ? std::exp(y) : y; });
    const Tensor g = finite_sizes(in[1]);
    return as_list(logarithm ? g + p * sum(g, -1, true) : p * (g + sum(p * g, -1, true)));
  };
  for (const Lines& lines : logit_rows()) {
    const Lines gradient{.shape = lines.shape, .dtype = lines.dtype, .view = lines.view};
    const auto draw = [=](Random& random) -> Operands {
      return {along(-1)(as_list(lines.draw(random)))[0], gradient.draw(random)};
    };
    add_rounded(cases, op + "_backward", lines.params(), draw, pull_back, magnitudes,
                row_roundings(lines.length()) + 12);
  }

  add_timed_lines(cases, op, {2048, 2048}, -1, along(-1));
  add_timed_lines(cases, op, {32, 150000}, -1, along(-1));
  add_timed_lines(cases, op + "_backward", {2048, 2048}, -1, backward(along(-1)), 2);
}

/// `shape` with its last axis dropped, or of size 1.
Shape tokens_of(const Shape& shape, bool keep_axis = false) {
  Shape tokens(std::span(shape.begin(), shape.end() - 1));
  if (keep_axis) tokens.push_back(1);
  return tokens;
}

void add_cross_entropy(Cases& cases, const Lines& lines, LossReduction reduction, DType target_type) {
  constexpr std::array kReductions = {"mean", "sum", "none"};
  const std::string params =
      fmt::format("reduction={},targets={},{}", kReductions.at(static_cast<std::size_t>(reduction)), name(target_type),
                  lines.params());
  const CrossEntropyOptions options{.reduction = reduction, .ignored_index = 0};
  const auto draw = [=](Random& random) -> Operands {
    if (is_float(target_type)) return {lines.draw(random), softmax(floats(random, lines.shape, target_type))};
    const Tensor targets = integers(random, tokens_of(lines.shape), 0, lines.length() - 1, target_type);
    return {lines.draw(random), targets.rank() > 0 ? viewed(targets, lines.view) : targets};
  };
  const auto function = [=](Tensors in) { return as_list(cross_entropy(in[0], in[1], options)); };
  // No term is negative, so a loss is its own magnitude.
  const auto errors = [=](Tensors in) {
    const std::int64_t tokens = tokens_of(lines.shape).count();
    const double absolute = total_roundings(lines.length()) * (reduction == LossReduction::sum ? tokens : 1);
    const double relative = sum_roundings(tokens) + (is_float(target_type) ? sum_roundings(lines.length()) : 0) + 10;
    return as_list(finite_map(function(in)[0], [=](double loss) { return absolute + relative * loss; }));
  };
  add_rounded(cases, "cross_entropy", params, draw, function, errors, 1);
  if (reduction != LossReduction::none || is_float(target_type)) return;

  const auto pull_back = [](Tensors in) { return as_list(apply(ops::CrossEntropyBackward{0}, {in[0], in[1], in[2]})); };
  add_rounded(
      cases, "cross_entropy_backward", params,
      [=](Random& random) {
        Operands operands = draw(random);
        operands.emplace_back(viewed(floats(random, tokens_of(lines.shape, true)), lines.view));
        return operands;
      },
      pull_back, [](Tensors in) { return as_list(softmax_errors(in[0], -1) * finite_sizes(in[2])); }, 1);
}

void add_losses(Cases& cases) {
  for (const Lines& lines : logit_rows()) add_cross_entropy(cases, lines, LossReduction::none, DType::i32);
  for (const DType targets : {DType::i64, DType::f32}) {
    for (const LossReduction reduction : {LossReduction::mean, LossReduction::sum, LossReduction::none}) {
      add_cross_entropy(cases, {.shape = {3, 7, 5}}, reduction, targets);
    }
    add_cross_entropy(cases, {.dtype = DType::bf16, .view = View::transposed}, LossReduction::mean, targets);
  }

  const Draw draw = [](Random& random) -> Operands {
    return {floats(random, {32, 150000}), integers(random, {32}, 0, 149999), floats(random, {})};
  };
  const auto loss = [](Tensors in) { return as_list(cross_entropy(in[0], in[1])); };
  add_timed(cases, "cross_entropy", "dtype=f32,shape=[32,150000]", draw, loss);
  add_timed(cases, "cross_entropy_backward", "dtype=f32,shape=[32,150000]", draw, backward(loss));
}

}  // namespace

// The error of the total, of its own exponential, and of that one's argument.
Tensor softmax_errors(const Tensor& x, int axis) {
  const double common = total_roundings(x.size(axis)) + 12;
  return finite_map(softmax(cast(x, DType::f32), axis), [=](double p) { return p * (common - std::log(p)); });
}

void add_softmax_cases(Cases& cases) {
  add_softmax(cases, "softmax", false);
  add_softmax(cases, "log_softmax", true);
  add_losses(cases);
}

}  // namespace treadle::conformance

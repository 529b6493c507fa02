#include <fmt/core.h>

#include <utility>

#include "conformance/case.h"
#include "conformance/cases/activations.h"
#include "conformance/inputs.h"
#include "core/tensor_data.h"

namespace treadle::conformance {
namespace {

/// Two operands. An op of one operand ignores the second.
struct Pair {
  Shape a = {3, 5, 37};
  Shape b = a;
  DType dtype = DType::f32;
  View a_view = View::dense;
  View b_view = View::dense;
  double spread = 2;
};

std::string params(const Pair& p) {
  return fmt::format("dtype={},a={},b={},a_view={},b_view={},spread={}", name(p.dtype), text(p.a), text(p.b),
                     name(p.a_view), name(p.b_view), p.spread);
}

/// Operands of one shape: lengths around those of vectors, one that is worth several threads, and every type and view.
std::vector<Pair> alike_pairs() {
  std::vector<Pair> pairs;
  for (const Shape& shape : {Shape{}, Shape{0, 4}, Shape{4, 0}, Shape{7}, Shape{2, 16}, Shape{33}, Shape{35, 1031}}) {
    pairs.push_back({.a = shape});
  }
  for (const DType dtype : kFloatTypes) pairs.push_back({.dtype = dtype});
  pairs.push_back({.dtype = DType::f16, .a_view = View::stepped, .b_view = View::padded});
  pairs.push_back({.a = {2, 9001}, .dtype = DType::bf16, .a_view = View::padded, .b_view = View::transposed});
  for (const View view : std::span(kViews).subspan(1)) {
    pairs.push_back({.a_view = view});
    pairs.push_back({.b_view = view});
  }
  return pairs;
}

std::vector<Pair> broadcast_pairs() {
  std::vector<Pair> pairs = alike_pairs();
  for (const Shape& small : {Shape{}, Shape{37}, Shape{5, 1}, Shape{3, 1, 37}}) {
    pairs.push_back({.b = small});
    pairs.push_back({.a = small, .b = {3, 5, 37}, .dtype = DType::bf16});
  }
  // Several pieces of short rows, of long rows, and of rows that are not evenly spaced.
  for (const Shape& other : {Shape{3}, Shape{40, 1}, Shape{30, 1, 3}}) pairs.push_back({.a = {30, 40, 3}, .b = other});
  for (const Shape& other : {Shape{1100}, Shape{4, 1}}) pairs.push_back({.a = {4, 1100}, .b = other});
  pairs.push_back({.a = {37, 150}, .a_view = View::transposed, .b_view = View::padded});
  pairs.push_back({.a = {9, 1}, .b = {1, 19}});
  pairs.push_back({.a = {0, 3}, .b = {1, 3}});
  return pairs;
}

/// Activations must also survive inputs at which exp overflows, and keep their precision near zero.
std::vector<Pair> activation_pairs() {
  std::vector<Pair> pairs = alike_pairs();
  for (const double spread : {1e-4, 8.0, 60.0, 1e4, 1e18}) pairs.push_back({.spread = spread});
  return pairs;
}

/// The activations differ only in their inner loop, so the later ones leave most shapes and views to the first.
std::vector<Pair> pairs_for(Activation activation, std::vector<Pair> pairs) {
  if (activation <= Activation::gelu_tanh) return pairs;
  std::erase_if(pairs, [](const Pair& p) { return p.a != Pair().a || p.a_view != p.b_view; });
  return pairs;
}

/// `formula` takes the two operands.
template <class Formula>
void add_pairs(Cases& cases, const char* op, const std::string& prefix, const std::vector<Pair>& pairs,
               Formula formula) {
  for (const Pair& p : pairs) {
    const auto draw = [=](Random& random) -> Operands {
      return {viewed(floats(random, p.a, p.dtype, p.spread), p.a_view), viewed(floats(random, p.b, p.dtype), p.b_view)};
    };
    add(cases, op, prefix + params(p), draw, [=](auto in) { return formula(in[0], in[1]); });
  }
  for (const Shape& shape : {Shape{8, 2, 19}, Shape{50}}) {
    const auto draw = [=](Random& random) -> Operands {
      const std::int64_t live = random.integer(1, shape[0] - 1);
      const auto operand = [&] { return with_poisoned_rows(floats(random, shape), live); };
      return {operand(), operand(), row_limit(live)};
    };
    add(cases, op, fmt::format("{}a={},dead_rows=1", prefix, text(shape)), draw,
        [=](auto in) { return formula(with_live_rows(in[0], in[2]), with_live_rows(in[1], in[2])); });
  }
}

}  // namespace

void add_elementwise_cases(Cases& cases) {
  add_pairs(cases, "add", "", broadcast_pairs(), [](const auto& a, const auto& b) { return a + b; });
  add_pairs(cases, "subtract", "", broadcast_pairs(), [](const auto& a, const auto& b) { return a - b; });
  add_pairs(cases, "multiply", "", broadcast_pairs(), [](const auto& a, const auto& b) { return a * b; });
  add_pairs(cases, "divide", "", broadcast_pairs(), [](const auto& a, const auto& b) { return a / b; });

  std::vector<Pair> singles = activation_pairs();
  std::erase_if(singles, [](const Pair& p) { return p.a_view == View::dense && p.b_view != View::dense; });
  for (const Activation activation : kActivations) {
    add_pairs(cases, "activate", fmt::format("activation={},", name(activation)), pairs_for(activation, singles),
              [=](const auto& x, const auto& /*unused*/) { return activate(x, activation); });
  }
  for (const Activation activation : kActivations) {
    add_pairs(cases, "gated", fmt::format("activation={},", name(activation)),
              pairs_for(activation, activation_pairs()),
              [=](const auto& gate, const auto& up) { return gated(gate, up, activation); });
  }
  for (const Shape& shape : {Shape{3, 5, 74}, Shape{2}, Shape{3, 0}}) {
    const auto halves = [](std::span<const Tensor> in) { return as_list(gated(in[0], Activation::sigmoid)); };
    add_rounded(
        cases, "gated", "activation=sigmoid,halves=" + text(shape),
        [=](Random& random) -> Operands { return {floats(random, shape)}; }, halves, halves, 8);
  }
}

}  // namespace treadle::conformance

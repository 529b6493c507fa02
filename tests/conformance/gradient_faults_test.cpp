// The `grad` mode is only as good as the wrong rules that it finds. These tests plant them in ops of their own.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "conformance/gradient_checker.h"
#include "conformance/harness.h"
#include "core/apply.h"
#include "core/graph.h"
#include "core/tensor_data.h"
#include "support/tensors.h"
#include "treadle/autograd.h"

namespace treadle::conformance {
namespace {

using test::Tensors;

enum class Fault : std::uint8_t {
  none,
  two_percent_too_large,
  last_row_dropped,
  transposed,
  incoming_gradient_ignored,
  silent_zero,
  wrong_when_both_are_wanted,
  wrong_when_traced,
  not_a_number,
  infinite,
};

/// (x, y): max(x, 0)^2 * y + max(x, 0), of square matrices. It has a kink at 0.
struct Bent {
  static constexpr std::string_view kName = "bent";
  Fault fault;

  Signature infer(Layouts inputs) const { return {{Result::fresh(DType::f32, inputs[0].shape)}}; }

  void reference(HostViews inputs, HostViews outputs) const {
    for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
      std::vector<double> x = inputs[0].read(row);
      const std::vector<double> y = inputs[1].read(row);
      for (std::size_t i = 0; i < x.size(); ++i) x[i] = x[i] > 0 ? x[i] * x[i] * y[i] + x[i] : 0;
      outputs[0].write(row, x);
    }
  }

  Gradients gradient(const GradientCall& call) const {
    const Tensor& x = call.input(0);
    const Tensor arrived = fault == Fault::incoming_gradient_ignored ? full_like(x, 1) : call.gradient();
    const Tensor of_x = arrived * where(x > 0, 2 * x * call.input(1) + 1, 0);
    const Tensor of_y = arrived * square(relu(x));
    if (fault == Fault::two_percent_too_large) return {of_x, of_y * 1.02};
    if (fault == Fault::last_row_dropped) copy(zeros({}, DType::f32, x.device()), select(of_x, 0, -1));
    if (fault == Fault::transposed) return {transpose(of_x), of_y};
    if (fault == Fault::silent_zero) return {of_x};
    if (fault == Fault::wrong_when_both_are_wanted && call.wants(0) && call.wants(1)) return {of_x, of_x};
    if (fault == Fault::wrong_when_traced && is_traced(x)) return {-of_x, of_y};
    if (fault == Fault::not_a_number) return {where(x < 2, of_x, std::nan("")), of_y};
    if (fault == Fault::infinite) return {where(x < 2, of_x, std::numeric_limits<double>::infinity()), of_y};
    return {of_x, of_y};
  }
};

/// (x): the largest element of each row.
struct Largest {
  static constexpr std::string_view kName = "largest";
  /// Whether equal elements share the gradient, as they must, or each get all of it.
  bool shares;

  Signature infer(Layouts inputs) const { return {{Result::fresh(DType::f32, {inputs[0].shape[0], 1})}}; }

  void reference(HostViews inputs, HostViews outputs) const {
    for (std::int64_t row = 0; row < outputs[0].rows(); ++row) {
      outputs[0].write(row, std::array{std::ranges::max(inputs[0].read(row))});
    }
  }

  Gradients gradient(const GradientCall& call) const {
    const Tensor wins = cast(equal(call.input(0), call.output()), DType::f32);
    return {call.gradient() * (shares ? wins / sum(wins, 1, true) : wins)};
  }
};

/// (x): a copy, with no rule.
struct Ruleless {
  static constexpr std::string_view kName = "ruleless";

  Signature infer(Layouts inputs) const { return {{Result::fresh(DType::f32, inputs[0].shape)}}; }

  void reference(HostViews inputs, HostViews outputs) const {
    for (std::int64_t row = 0; row < outputs[0].rows(); ++row) outputs[0].write(row, inputs[0].read(row));
  }
};

Case case_of(Draw draw, const std::function<Tensor(Tensors)>& formula) {
  return {"planted", "", std::move(draw), [formula](Tensors in) { return as_list(formula(in)); }};
}

Operands two_matrices(Random& random) { return {floats(random, {60, 60}), floats(random, {60, 60})}; }

Case bent(Fault fault, Draw draw = two_matrices) {
  return case_of(std::move(draw), [fault](Tensors in) { return apply(Bent{fault}, {in[0], in[1]}); });
}

/// On each of several seeds, so that no verdict is luck.
void expect_verdict(const Case& test_case, Status status, std::string_view phrase = "") {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const Outcome outcome = GradientChecker(reference()).check(test_case, seed);
    EXPECT_EQ(outcome.status, status) << "seed " << seed << ": " << outcome.reason;
    EXPECT_NE(outcome.reason.find(phrase), std::string::npos) << "seed " << seed << ": " << outcome.reason;
  }
}

TEST(PlantedRule, NoneAndTheSameOpPasses) { expect_verdict(bent(Fault::none), Status::ok); }

TEST(PlantedRule, TwoPercentTooLarge) { expect_verdict(bent(Fault::two_percent_too_large), Status::fail, "operand 1"); }

TEST(PlantedRule, LastRowDropped) { expect_verdict(bent(Fault::last_row_dropped), Status::fail, "operand 0"); }

TEST(PlantedRule, Transposed) { expect_verdict(bent(Fault::transposed), Status::fail, "operand 0"); }

TEST(PlantedRule, IncomingGradientIgnored) { expect_verdict(bent(Fault::incoming_gradient_ignored), Status::fail); }

TEST(PlantedRule, SilentZero) { expect_verdict(bent(Fault::silent_zero), Status::fail, "gives a change of 0,"); }

TEST(PlantedRule, WrongOnlyWhenBothGradientsAreWanted) {
  expect_verdict(bent(Fault::wrong_when_both_are_wanted), Status::fail, "operand 1, compiled with the others");
}

TEST(PlantedRule, WrongOnlyWhenCompiled) { expect_verdict(bent(Fault::wrong_when_traced), Status::fail, "compiled"); }

TEST(PlantedRule, NotFiniteWhereAllResultsAre) {
  expect_verdict(bent(Fault::not_a_number), Status::fail, "nan");
  expect_verdict(bent(Fault::infinite), Status::fail, "inf");
}

TEST(PlantedRule, APathThatTheTapeCannotSee) {
  expect_verdict(case_of(two_matrices, [](Tensors in) { return in[0] * detach(in[1]); }), Status::fail, "operand 1");
}

TEST(PlantedRule, ElementsOnAKinkNeitherFailARightRuleNorHideAWrongOne) {
  const Draw small_integers = [](Random& random) -> Operands {
    return {integers(random, {60, 60}, -3, 3, DType::f32), floats(random, {60, 60})};
  };
  expect_verdict(bent(Fault::none, small_integers), Status::ok);
  expect_verdict(bent(Fault::last_row_dropped, small_integers), Status::fail);
}

TEST(PlantedRule, TiesMustShareTheirGradient) {
  const Draw ties = [](Random& random) -> Operands { return {integers(random, {20, 9}, 1, 3, DType::f32)}; };
  expect_verdict(case_of(ties, [](Tensors in) { return apply(Largest{true}, {in[0]}); }), Status::ok);
  expect_verdict(case_of(ties, [](Tensors in) { return apply(Largest{false}, {in[0]}); }), Status::fail);
}

TEST(PlantedRule, ResultsThatAreNotFiniteHideNoFaultInTheOthers) {
  const auto logarithm = [](Fault fault) {
    return case_of(two_matrices, [fault](Tensors in) { return log(apply(Bent{fault}, {in[0], in[1]})); });
  };
  expect_verdict(logarithm(Fault::none), Status::ok);
  expect_verdict(logarithm(Fault::silent_zero), Status::fail);
}

TEST(PlantedRule, InBroadcastAndStridedOperands) {
  const Draw views = [](Random& random) -> Operands {
    return {viewed(floats(random, {60, 60}), View::stepped), viewed(floats(random, {60, 60}), View::broadcast)};
  };
  expect_verdict(bent(Fault::none, views), Status::ok);
  expect_verdict(bent(Fault::silent_zero, views), Status::fail);
}

TEST(Gradients, AWriteInPlaceIsFollowedUnlessItDestroysWhatARuleNeeds) {
  expect_verdict(case_of(two_matrices, [](Tensors in) { return copy(in[0] + in[1], in[0]); }), Status::ok);
  expect_verdict(case_of(two_matrices, [](Tensors in) { return copy(in[0] * in[0], in[0]); }), Status::unsupported,
                 "operand 0 is left out");
}

TEST(Gradients, WhatCannotBeComparedIsUnsupportedWithItsReason) {
  const auto ruleless = [](Tensors in) { return apply(Ruleless{}, {in[0]}); };
  const auto doubled = [](Tensors in) { return in[0] + in[0]; };
  const auto one = [](const Shape& shape, DType dtype) {
    return [=](Random& random) -> Operands { return {floats(random, shape, dtype)}; };
  };
  const auto with_dead_rows = [](Random& random) -> Operands { return {floats(random, {4, 4}), row_limit(2)}; };
  expect_verdict(case_of(two_matrices, ruleless), Status::unsupported, "ruleless");
  expect_verdict(case_of(one({4}, DType::f16), doubled), Status::unsupported, "no f32 operand");
  expect_verdict(case_of(one({0, 4}, DType::f32), doubled), Status::unsupported, "no elements");
  expect_verdict(case_of(two_matrices, [](Tensors in) { return in[0] < in[1]; }), Status::unsupported, "no f32 result");
  expect_verdict(case_of(two_matrices, [](Tensors in) { return in[0] + 1e7; }), Status::unsupported, "rounding");
  expect_verdict(case_of(with_dead_rows, [](Tensors in) { return silu(with_live_rows(in[0], in[1])); }),
                 Status::unsupported, "live rows");
}

TEST(Gradients, AnOperandThatIsLeftOutIsNamedBesideAPass) {
  const Case half = case_of(two_matrices, [](Tensors in) { return in[0] * apply(Ruleless{}, {in[1]}); });
  expect_verdict(half, Status::ok, "operand 1 is left out");
}

TEST(Gradients, ARunInWhichNothingWasComparedFails) {
  const Case ruleless = case_of(two_matrices, [](Tensors in) { return apply(Ruleless{}, {in[0]}); });
  const RunOptions options = {.write = [](std::string_view /*lines*/) {}, .mode = Mode::grad};
  EXPECT_FALSE(run_tests({ruleless}, reference(), options).succeeded());
  EXPECT_TRUE(run_tests({ruleless, bent(Fault::none)}, reference(), options).succeeded());
}

}  // namespace
}  // namespace treadle::conformance

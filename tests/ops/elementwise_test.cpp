#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "conformance/cases/activations.h"
#include "support/errors.h"
#include "support/oracle.h"
#include "support/tensors.h"
#include "treadle/autograd.h"

namespace treadle::test {
namespace {

using X = const Tensor&;
using Results = std::vector<Tensor>;

void expect_function(const std::string& name, Tensor (*function)(X)) {
  expect_oracle("elementwise/" + name, [=](Tensors in) { return function(in[0]); });
}

TEST(Elementwise, FunctionsAgreeWithPyTorch) {
  expect_function("abs", abs);
  expect_function("sign", sign);
  expect_function("square", square);
  expect_function("sqrt", sqrt);
  expect_function("rsqrt", rsqrt);
  expect_function("exp", exp);
  expect_function("log", log);
  expect_function("sin", sin);
  expect_function("cos", cos);
  expect_function("tanh", tanh);
  expect_function("sigmoid", sigmoid);
  expect_function("softplus", softplus);
  expect_function("floor", floor);
  expect_function("ceil", ceil);
  expect_function("round", round);
  expect_function("negate", [](X x) { return -x; });
  expect_function("pow", [](X x) { return pow(x, -1.75); });
  expect_function("cube", [](X x) { return pow(x, 3); });
  expect_function("pow_one", [](X x) { return pow(x, 1); });
  expect_function("pow_zero", [](X x) { return pow(x, 0); });
  expect_function("leaky_relu", [](X x) { return leaky_relu(x, 0.125); });
  expect_function("clamp", [](X x) { return clamp(x, -1.3, 2.2); });
  expect_function("scale", [](X x) { return scale(x, 0.75, -2); });
  expect_function("soft_cap", [](X x) { return tanh(x / 2.5) * 2.5; });
  expect_function("step", [](X x) { return cast(x > 0, x.dtype()); });
}

TEST(Elementwise, ActivationsAndGatesAgreeWithPyTorch) {
  for (const Activation activation : conformance::kActivations) {
    const std::string name(ops::activation_name(activation));
    expect_oracle("elementwise/activate_" + name, [=](Tensors in) { return activate(in[0], activation); });
    expect_oracle("elementwise/gated_" + name, [=](Tensors in) { return gated(in[0], in[1], activation); });
  }
  expect_oracle("elementwise/gated_up_only", [](Tensors in) { return gated(in[0], in[1], Activation::silu); });
  expect_function("gated_halves", [](X x) { return gated(x, Activation::silu); });
}

TEST(Elementwise, AnInfiniteGradientStopsWhereReluIsCutOff) {
  expect_function("root_of_relu", [](X x) { return sqrt(relu(x)); });
}

TEST(Elementwise, ArithmeticAgreesWithPyTorch) {
  expect_oracle("elementwise/arithmetic",
                [](Tensors in) { return Results{in[0] + in[1], in[0] - in[1], in[0] * in[1], in[0] / in[1]}; });
  expect_oracle("elementwise/right_only",
                [](Tensors in) { return Results{in[0] - in[1], in[0] * in[1], in[0] / in[1]}; });
  expect_oracle("elementwise/numbers", [](Tensors in) {
    X x = in[0];
    return Results{x + 1.5, x - 1.5, x * 1.5, x / 1.5, 0.75 + x, 0.75 - x, 0.75 * x, 0.75 / x};
  });
  expect_oracle("elementwise/extremes", [](Tensors in) {
    return Results{maximum(in[0], in[1]), minimum(in[0], in[1]), maximum(in[0], 1), minimum(in[0], 1)};
  });
  for (const std::string type : {"i8", "i32", "i64"}) {
    expect_oracle("elementwise/integers_" + type, [](Tensors in) {
      X a = in[0];
      X b = in[1];
      return Results{a + b, a - b, a * b, maximum(a, b), minimum(a, b), 7 - a, -a, abs(a), sign(a), clamp(a, -9, 50)};
    });
  }
}

TEST(Elementwise, MasksAgreeWithPyTorch) {
  expect_oracle("elementwise/compare", [](Tensors in) {
    X a = in[0];
    X b = in[1];
    return Results{equal(a, b),     not_equal(a, b), (a < b), a <= b,  (a > b), a >= b,   equal(a, 1),
                   not_equal(a, 1), (a < 1),         a <= 1,  (a > 1), a >= 1,  is_nan(a)};
  });
  expect_oracle("elementwise/logical", [](Tensors in) {
    return Results{logical_not(in[0]), logical_and(in[0], in[1]), logical_or(in[0], in[1])};
  });
  expect_oracle("elementwise/where", [](Tensors in) {
    return Results{where(in[0], in[1], in[2]), where(in[0], in[1], -2.5), where(in[0], 4, in[2])};
  });
}

template <class Integer>
Tensor integers_on(Device& device, const std::vector<Integer>& values) {
  const DType dtype = sizeof(Integer) == 8 ? DType::i64 : DType::i32;
  return from_bytes(std::as_bytes(std::span(values)), {std::ssize(values)}, dtype, device);
}

// The harness compares doubles, which cannot tell these neighbours apart.
TEST(Elementwise, WideIntegersAreExactAndWrap) {
  using Limits = std::numeric_limits<std::int64_t>;
  constexpr std::int64_t kOdd = (std::int64_t{1} << 60) + 1;
  for (Device* device : {&reference(), &cpu()}) {
    const auto of = [&](const std::vector<std::int64_t>& values) { return integers_on(*device, values); };
    const Tensor a = of({kOdd, Limits::max(), Limits::min()});
    const Tensor b = of({kOdd - 1, 2, Limits::min() + 1});
    EXPECT_TRUE(same_bits(a + 1, of({kOdd + 1, Limits::min(), Limits::min() + 1})));
    EXPECT_TRUE(same_bits(a - b, of({1, Limits::max() - 2, -1})));
    EXPECT_TRUE(same_bits(a * b, of({kOdd - 1, -2, Limits::min()})));
    EXPECT_TRUE(same_bits(-a, of({-kOdd, -Limits::max(), Limits::min()})));
    EXPECT_TRUE(same_bits(maximum(a, b), of({kOdd, Limits::max(), Limits::min() + 1})));
    EXPECT_TRUE(same_bits(where(a > b, b, a), of({kOdd - 1, 2, Limits::min()})));
    EXPECT_EQ(to_floats(equal(a, b)), (Floats{0, 0, 0}));

    const Tensor past_f32 = integers_on<std::int32_t>(*device, {16777216, 16777217, 2147483647});
    EXPECT_EQ(to_floats(equal(past_f32, 16777217)), (Floats{0, 1, 0}));
    EXPECT_TRUE(same_bits(past_f32 + 1, integers_on<std::int32_t>(*device, {16777217, 16777218, -2147483647 - 1})));
  }
}

TEST(Elementwise, ANumberTakesPartAsAnF32) {
  for (Device* device : {&reference(), &cpu()}) {
    EXPECT_EQ(to_floats(equal(vector_of({0.1F}, *device), 0.1)), Floats{1});
    // Neither number is an f16.
    const Tensor half = cast(vector_of({0x1p-10F, 0x1p10F}, *device), DType::f16);
    EXPECT_EQ(to_floats(half * 0x1p20)[0], 0x1p10F);
    EXPECT_EQ(to_floats(half * 0x1p-30)[1], 0x1p-20F);
  }
}

TEST(Elementwise, ANumberNeedsNoLaunchOfItsOwn) {
  const Program program = compile([](X x) { return where(x > 1, 2 - x, 0); }, counting({4}));
  EXPECT_EQ(std::ranges::count(program.describe(), '\n'), 3) << program.describe();
}

TEST(Elementwise, NamesWhatItCannotTake) {
  const Tensor x = counting({2, 3});
  const Tensor ids = indices({1, 2, 3});
  const Tensor blocks = quantize(counting({32}), DType::q8_0);
  const Tensor mask = x > 1;
  EXPECT_TRUE(throws<TypeError>([&] { ids / 2; }, {"divide", "i32"}));
  EXPECT_TRUE(throws<TypeError>([&] { ids + x; }, {"add", "i32", "f32"}));
  EXPECT_TRUE(throws<TypeError>([&] { ids < cast(ids, DType::i64); }, {"less", "i32", "i64"}));
  EXPECT_TRUE(throws<TypeError>([&] { blocks * 2; }, {"multiply", "q8_0"}));
  EXPECT_TRUE(throws<TypeError>([&] { -blocks; }, {"negate", "q8_0"}));
  EXPECT_TRUE(throws<TypeError>([&] { exp(ids); }, {"exp", "i32"}));
  EXPECT_TRUE(throws<TypeError>([&] { tanh(ids); }, {"tanh", "i32"}));
  EXPECT_TRUE(throws<TypeError>([&] { pow(ids, 2); }, {"pow", "i32"}));
  EXPECT_TRUE(throws<TypeError>([&] { where(x, x, x); }, {"where", "mask", "f32"}));
  EXPECT_TRUE(throws<TypeError>([&] { where(mask, x, ids); }, {"where", "i32", "f32"}));
  EXPECT_TRUE(throws<TypeError>([&] { logical_and(mask, ids); }, {"logical_and", "i32"}));
  EXPECT_TRUE(throws<TypeError>([&] { logical_not(x); }, {"logical_not", "f32"}));

  EXPECT_TRUE(throws<ShapeError>([&] { maximum(x, counting({2})); }, {"maximum", "[2, 3]", "[2]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { x >= counting({2}); }, {"greater_equal", "[2, 3]", "[2]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { where(mask, counting({4}), 0); }, {"where", "[2, 3]", "[4]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { logical_or(mask, transpose(mask)); }, {"logical_or", "[2, 3]", "[3, 2]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { gated(x, Activation::silu); }, {"gated", "[2, 3]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { gated(counting({}), Activation::silu); }, {"gated", "[]"}));
  EXPECT_TRUE(throws<DeviceError>([&] { where(mask, x, counting({3}, reference())); }, {"where"}));

  EXPECT_TRUE(throws<ValueError>([&] { ids * 0.5; }, {"multiply", "0.5", "i32"}));
  EXPECT_TRUE(throws<ValueError>([&] { ids < 2.5; }, {"less", "2.5", "i32"}));
  EXPECT_TRUE(throws<ValueError>([&] { mask + 128; }, {"add", "128", "i8"}));
  EXPECT_TRUE(throws<ValueError>([&] { where(mask, ids, NAN); }, {"where", "nan", "i32"}));
  EXPECT_TRUE(throws<ValueError>([&] { equal(cast(ids, DType::i64), 0x1p53); }, {"equal", "rounded"}));
  EXPECT_TRUE(throws<ValueError>([&] { clamp(ids, 0.5, 2); }, {"clamp", "0.5"}));
  EXPECT_TRUE(throws<ValueError>([&] { clamp(x, 2, 1); }, {"clamp", "2", "1"}));
  EXPECT_TRUE(throws<ValueError>([&] { clamp(x, NAN, 1); }, {"clamp", "nan"}));
  EXPECT_TRUE(throws<ValueError>([&] { pow(x, INFINITY); }, {"pow", "inf"}));
  EXPECT_TRUE(throws<ValueError>([&] { activate(x, static_cast<Activation>(99)); }, {"activation", "99"}));
}

TEST(Elementwise, ClampPassesTheGradientAtItsBounds) {
  for (Device* device : {&reference(), &cpu()}) {
    const Tensor x = vector_of({-2, -1, 0, 1, 2}, *device);
    Tape tape({x});
    EXPECT_EQ(to_floats(tape.gradients(sum(clamp(x, -1, 1)))[0]), (Floats{0, 1, 1, 1, 0}));
  }
}

}  // namespace
}  // namespace treadle::test

// The sweep itself, on functions whose gradients are small integers. Each op's rule is tested with the op.

#include <gtest/gtest.h>

#include <thread>

#include "core/apply.h"
#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/tensors.h"
#include "treadle/autograd.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

/// The gradient of the sum of function(x), which must have the same bits eagerly and compiled.
template <class Function>
Floats gradient_of(const Function& function, const Tensor& x) {
  const auto differentiate = [&](const Tensor& input) {
    Tape tape({input});
    return tape.gradients(sum(function(input)))[0];
  };
  const Tensor eager = differentiate(x);
  EXPECT_EQ(eager.shape(), x.shape());
  EXPECT_TRUE(same_bits(compile(differentiate, x)(x), eager));
  return to_floats(eager);
}

TEST(Tape, AddsUpTheUsesOfAValue) {
  const auto function = [](const Tensor& x) {
    const Tensor shared = x * x;
    return shared * x + shared + x;
  };
  EXPECT_EQ(gradient_of(function, vector_of({1, 2, 3})), (Floats{6, 17, 34}));
}

TEST(Tape, FollowsViews) {
  const Tensor x = counting({2, 3});
  const Tensor weights = counting({3, 2});
  EXPECT_EQ(gradient_of([&](const Tensor& v) { return transpose(v) * weights; }, x), (Floats{0, 2, 4, 1, 3, 5}));
  EXPECT_EQ(gradient_of([&](const Tensor& v) { return reshape(v, {3, 2}) * weights; }, x), (Floats{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(gradient_of([](const Tensor& v) { return slice(v, 1, 0, 3, 2); }, x), (Floats{1, 0, 1, 1, 0, 1}));
  EXPECT_EQ(gradient_of([](const Tensor& v) { return broadcast_to(slice(v, 1, 1, 2), {4, 2, 5}); }, x),
            (Floats{0, 20, 0, 0, 20, 0}));
  EXPECT_EQ(gradient_of([](const Tensor& v) { return slice(v, 1, 0, 2) * slice(v, 1, 1, 3) + sum(v); }, x),
            (Floats{5, 6, 5, 8, 12, 8}));
}

TEST(Tape, UndoesAPermutationOfThreeAxes) {
  const Tensor weights = counting({4, 2, 3});
  EXPECT_EQ(gradient_of([&](const Tensor& v) { return permute(v, {2, 0, 1}) * weights; }, counting({2, 3, 4})),
            to_floats(permute(weights, {1, 2, 0})));
}

TEST(Tape, TakesAViewAsAParameter) {
  const auto squared = [](const Tensor& v) { return v * v; };
  EXPECT_EQ(gradient_of(squared, transpose(counting({2, 3}))), (Floats{0, 6, 2, 8, 4, 10}));
  EXPECT_EQ(gradient_of(squared, slice(counting({6}), 0, 1, 6, 2)), (Floats{2, 6, 10}));
}

TEST(Tape, FollowsAViewThatWasMadeBeforeIt) {
  const Tensor table = counting({2, 2});
  const Tensor tied = transpose(table);
  Tape tape({table});
  EXPECT_EQ(to_floats(tape.gradients(sum(tied * counting({2, 2})))[0]), (Floats{0, 2, 1, 3}));
}

TEST(Tape, GivesAnOverwrittenValueNoGradient) {
  const auto function = [](const Tensor& x) {
    const Tensor y = x + x;
    copy(slice(x, 0, 0, 1) * 5, slice(y, 0, 1, 3));
    return y * y;
  };
  // y is {2 a, 5 a, 5 a, 2 d}.
  EXPECT_EQ(gradient_of(function, vector_of({1, 2, 3, 4})), (Floats{108, 0, 0, 32}));
}

TEST(Tape, NoticesThatAValueWhichItNeedsWasOverwritten) {
  const auto differentiate = [](const Tensor& x) {
    Tape tape({x});
    const Tensor y = x + x;
    const Tensor loss = sum(y * y);
    copy(x, y);
    return tape.gradients(loss)[0];
  };
  const Tensor x = counting({3});
  EXPECT_TRUE(throws<ValueError>([&] { differentiate(x); }, {"f32[3]", "written to since"}));
  EXPECT_TRUE(throws<ValueError>([&] { compile(differentiate, x); }, {"f32[3]", "written to since"}));
}

TEST(Tape, NoticesAWriteByAProgram) {
  const Tensor x = counting({3});
  const Tensor factor = counting({3});
  Program overwrite = compile([&](const Tensor& source) { return copy(source, factor); }, filled({3}, 1));
  Tape tape({x});
  const Tensor loss = sum(x * factor);
  overwrite(filled({3}, 7));
  EXPECT_TRUE(throws<ValueError>([&] { tape.gradients(loss); }, {"written to since"}));
}

struct Mystery {
  static constexpr std::string_view kName = "mystery";

  Signature infer(Layouts inputs) const { return {{Result::fresh(inputs[0].dtype, inputs[0].shape)}}; }
  void reference(HostViews inputs, HostViews outputs) const { outputs[0].write(0, inputs[0].read(0)); }
};

TEST(Tape, NamesAnOpThatHasNoGradient) {
  const Tensor x = counting({3}, reference());
  Tape tape({x});
  const Tensor loss = sum(apply(Mystery{}, {x}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { tape.gradients(loss); }, {"mystery", "gradient"}));

  Tape unaffected({x});
  apply(Mystery{}, {x});
  EXPECT_EQ(to_floats(unaffected.gradients(sum(x))[0]), (Floats{1, 1, 1}));
}

TEST(Tape, RefusesToDifferentiateThroughQuantisation) {
  const Tensor weight = noise({4, 32}, 1);
  Tape tape({weight});
  const Tensor loss = sum(linear(noise({2, 32}, 2), quantize(weight, DType::q8_0)));
  EXPECT_TRUE(throws<UnsupportedError>([&] { tape.gradients(loss); }, {"quantize", "linear", "q8_0[4, 32]"}));
}

TEST(Tape, FollowsCastsPackingAndDevices) {
  const Tensor x = counting({2, 2});
  EXPECT_EQ(gradient_of([](const Tensor& v) { return cast(cast(v, DType::f16) * 3, DType::f32); }, x),
            (Floats{3, 3, 3, 3}));
  EXPECT_EQ(gradient_of([](const Tensor& v) { return contiguous(pack(v)) * v; }, x), (Floats{0, 2, 4, 6}));

  Tape tape({x});
  const Tensor there = to(x, reference());
  const Tensor gradient = tape.gradients(to(sum(there * there), cpu()) + sum(x))[0];
  EXPECT_EQ(&gradient.device(), &cpu());
  EXPECT_EQ(to_floats(gradient), (Floats{1, 3, 5, 7}));
}

TEST(Tape, TreatsDetachedValuesAndIntegersAsConstants) {
  const Tensor x = vector_of({1, 2, 3});
  EXPECT_EQ(gradient_of([](const Tensor& v) { return v * detach(v); }, x), (Floats{1, 2, 3}));
  EXPECT_EQ(gradient_of([](const Tensor& v) { return v * cast(cast(v, DType::i32), DType::f32); }, x),
            (Floats{1, 2, 3}));
}

TEST(Tape, GivesEachParameterATensorOfItsOwn) {
  const Tensor a = counting({3});
  const Tensor b = counting({3});
  const Tensor unused = cast(counting({2}), DType::bf16);
  const Tensor given = vector_of({4, 5, 6});
  Tape tape({a, b, unused});
  const Tensor result = a + b;
  const std::vector<Tensor> gradients = tape.gradients({&result, 1}, {&given, 1});
  EXPECT_TRUE(same_bits(gradients[0], given) && same_bits(gradients[1], given));
  EXPECT_FALSE(overlap(gradients[0], gradients[1]) || overlap(gradients[0], given) || overlap(gradients[1], given));
  EXPECT_TRUE(same_bits(gradients[2], cast(filled({2}, 0), DType::bf16)));
}

TEST(Tape, NestsForSecondDerivatives) {
  const auto first = [](const Tensor& x) {
    Tape inner({x});
    return inner.gradients(sum(x * x * x))[0];
  };
  EXPECT_EQ(gradient_of(first, vector_of({1, 2, 3})), (Floats{6, 12, 18}));
}

TEST(Tape, SeesNothingOfOtherThreads) {
  const Tensor x = counting({3});
  Tape tape({x});
  Tensor loss;
  std::thread([&] { loss = sum(x * x); }).join();
  EXPECT_TRUE(throws<ValueError>([&] { tape.gradients(loss); }, {"no result was computed from a parameter"}));
}

TEST(Tape, RefusesWhatItCannotFollow) {
  const Tensor x = counting({3});
  Program twice = compile([](const Tensor& v) { return v + v; }, x);
  Program capturing = compile([&](const Tensor& v) { return v + x; }, x);
  const Tensor other = counting({3});
  Tape tape({x});
  EXPECT_TRUE(throws<UnsupportedError>([&] { twice(x); }, {"tape", "compiled"}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { capturing(other); }, {"tape", "compiled"}));
  EXPECT_EQ(to_floats(twice(other)), (Floats{0, 2, 4}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { relu(with_live_rows(x, indices({2}))); }, {"live rows"}));
  EXPECT_TRUE(
      throws<ValueError>([&] { compile([&](const Tensor& v) { return tape.gradients(sum(v * x))[0]; }, other); },
                         {"outside the function"}));
}

TEST(Tape, ChecksItsArguments) {
  const Tensor x = counting({3});
  EXPECT_TRUE(throws<TypeError>([] { const Tape tape({indices({1})}); }, {"i32[1]"}));
  EXPECT_TRUE(throws<ValueError>([&] { const Tape tape({broadcast_to(x, {2, 3})}); }, {"broadcast"}));
  Tape tape({x});
  const Tensor y = x * x;
  const Tensor wrong = counting({4});
  EXPECT_TRUE(throws<ShapeError>([&] { tape.gradients(y); }, {"f32[3]", "one element"}));
  EXPECT_TRUE(throws<ShapeError>([&] { tape.gradients({&y, 1}, {&wrong, 1}); }, {"f32[3]", "f32[4]"}));
  EXPECT_TRUE(throws<ValueError>([&] { tape.gradients({&y, 1}, {}); }, {"1 results", "0 gradients"}));
  const Tensor loss = sum(y);
  EXPECT_EQ(to_floats(tape.gradients(loss)[0]), (Floats{0, 2, 4}));
  EXPECT_TRUE(throws<ValueError>([&] { tape.gradients(loss); }, {"used up"}));
}

}  // namespace
}  // namespace treadle::test

#include <gtest/gtest.h>

#include <limits>
#include <map>
#include <string>

#include "support/errors.h"
#include "support/oracle.h"
#include "support/tensors.h"
#include "treadle/autograd.h"

namespace treadle::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

TEST(Norm, AgreesWithPyTorch) {
  expect_oracle("norm/rms_norm", [](Tensors in) { return rms_norm(in[0], 0.125F); });
  expect_oracle("norm/layer_norm", [](Tensors in) { return layer_norm(in[0], 0.125F); });
  expect_oracle("norm/group_norm", [](Tensors in) { return group_norm(in[0], 3, 0.125F); });
  expect_oracle("norm/l2_norm", [](Tensors in) { return l2_norm(in[0], 0.125F); });
}

TEST(Norm, StaysAccurateAlongALongRow) {
  const Tensor ones = rms_norm(filled({1 << 21}, 0.1F), 0);
  EXPECT_NEAR(to_floats(slice(ones, 0, 0, 1))[0], 1, 48 * conformance::kRoundoff);
}

TEST(Norm, RefusesWhatItCannotDo) {
  const Tensor x = counting({2, 6, 3});
  EXPECT_TRUE(throws<ShapeError>([&] { group_norm(x, 4, 0); }, {"group_norm", "[2, 6, 3]", "4 groups"}));
  EXPECT_TRUE(throws<ShapeError>([&] { group_norm(x, 0, 0); }, {"group_norm", "0 groups"}));
  EXPECT_TRUE(throws<ShapeError>([] { group_norm(counting({6}), 1, 0); }, {"group_norm", "2 axes"}));
  EXPECT_TRUE(throws<ValueError>([&] { group_norm(x, 2, -1); }, {"group_norm", "epsilon"}));
  EXPECT_TRUE(throws<ValueError>([&] { l2_norm(x, kInfinity); }, {"l2_norm", "epsilon"}));
  EXPECT_TRUE(throws<TypeError>([] { l2_norm(indices({1}), 0); }, {"l2_norm", "i32"}));
}

TEST(Softmax, AgreesWithPyTorch) {
  expect_oracle("norm/softmax", [](Tensors in) { return softmax(in[0]); });
  expect_oracle("norm/softmax_first", [](Tensors in) { return softmax(in[0], 0); });
  expect_oracle("norm/log_softmax", [](Tensors in) { return log_softmax(in[0]); });
  expect_oracle("norm/log_softmax_first", [](Tensors in) { return log_softmax(in[0], 0); });
}

TEST(Softmax, ComposesWithAScaleAMaskAndSlopes) {
  expect_oracle("norm/alibi_softmax",
                [](Tensors in) { return softmax(in[0] * 0.25 + reshape(in[2], {-1, 1, 1}) * in[1]); });
}

TEST(Softmax, OfAMaskedRowIsZeroAndSoIsItsGradient) {
  for (Device* device : {&reference(), &cpu()}) {
    const Tensor x = filled({3}, -kInfinity, *device);
    EXPECT_EQ(to_floats(log_softmax(x)), Floats(3, -kInfinity));
    Tape tape({x});
    const Tensor y = softmax(x);
    EXPECT_EQ(to_floats(y), Floats(3, 0));
    EXPECT_EQ(to_floats(tape.gradients(sum(y * counting({3}, *device)))[0]), Floats(3, 0));
  }
}

TEST(Softmax, RefusesWhatItCannotDo) {
  EXPECT_TRUE(throws<TypeError>([] { softmax(indices({1})); }, {"softmax", "i32"}));
  EXPECT_TRUE(throws<ShapeError>([] { log_softmax(counting({2}), 1); }, {"log_softmax", "[2]", "axis 1"}));
}

TEST(CrossEntropy, AgreesWithPyTorch) {
  const std::map<std::string, LossReduction> reductions = {
      {"mean", LossReduction::mean}, {"sum", LossReduction::sum}, {"none", LossReduction::none}};
  for (const auto& entry : reductions) {
    const auto loss = [&](Tensors in) { return cross_entropy(in[0], in[1], {.reduction = entry.second}); };
    expect_oracle("norm/cross_entropy_" + entry.first, loss);
    expect_oracle("norm/cross_entropy_soft_" + entry.first, loss);
  }
  expect_oracle("norm/cross_entropy_batched",
                [](Tensors in) { return cross_entropy(in[0], in[1], {.ignored_index = 4}); });
  expect_oracle("norm/cross_entropy_all_ignored", [](Tensors in) { return cross_entropy(in[0], in[1]); });
}

TEST(CrossEntropy, ChecksEachTargetEagerlyAndInAReplay) {
  for (Device* device : {&reference(), &cpu()}) {
    const Tensor logits = counting({2, 3}, *device);
    const auto loss = [](const Tensor& x, const Tensor& targets) { return cross_entropy(x, targets); };
    const Tensor good = indices({2, -100}, *device);
    Program program = compile(loss, logits, good);
    EXPECT_TRUE(
        throws<IndexError>([&] { loss(logits, indices({0, 3}, *device)); }, {"cross_entropy", "target 3", "[0, 3)"}));
    EXPECT_TRUE(
        throws<IndexError>([&] { program(logits, indices({-1, 0}, *device)); }, {"cross_entropy", "target -1"}));
    EXPECT_TRUE(throws<IndexError>([&] { loss(counting({2, 0}, *device), indices({0, 0}, *device)); }, {"target 0"}));
    EXPECT_TRUE(same_bits(program(logits, good), loss(logits, good)));
  }
}

TEST(CrossEntropy, RefusesWhatItCannotDo) {
  const Tensor logits = counting({2, 3});
  EXPECT_TRUE(throws<ShapeError>([&] { cross_entropy(logits, indices({0})); }, {"cross_entropy", "[2, 3]", "[1]"}));
  EXPECT_TRUE(
      throws<ShapeError>([&] { cross_entropy(logits, counting({2})); }, {"cross_entropy", "f32 targets [2, 3]"}));
  EXPECT_TRUE(throws<TypeError>([&] { cross_entropy(logits, empty({2}, DType::i8)); }, {"cross_entropy", "i8"}));
  EXPECT_TRUE(throws<TypeError>([] { cross_entropy(indices({1}), counting({1})); }, {"cross_entropy", "i32"}));
}

std::vector<Tensor> moments_of(Tensors in) {
  const AttentionMoments moments = attention_moments(in[0]);
  return {moments.mass, moments.centroid};
}

TEST(Statistics, AgreeWithPyTorch) {
  expect_oracle("norm/segment_confidence", [](Tensors in) {
    const SegmentConfidence found = segment_confidence(in[0], in[1]);
    return std::vector{found.top, found.lead, found.entropy, found.length};
  });
  expect_oracle("norm/attention_moments", moments_of);
  expect_oracle("norm/attention_moments_unseen", moments_of);
}

TEST(Statistics, RefuseWhatTheyCannotDo) {
  const Tensor logits = counting({4});
  EXPECT_TRUE(throws<IndexError>([&] { segment_confidence(logits, indices({0, 5})); }, {"5"}));
  EXPECT_TRUE(throws<IndexError>([&] { segment_confidence(logits, indices({-1, 2})); }, {"-1"}));
  EXPECT_TRUE(throws<IndexError>([&] { segment_confidence(logits, indices({0, 3, 2})); }));
  EXPECT_TRUE(throws<ShapeError>([&] { segment_confidence(logits, indices({})); }, {"segment_confidence", "offsets"}));
  EXPECT_TRUE(throws<TypeError>([&] { segment_confidence(logits, logits); }, {"segment_confidence", "f32"}));
  EXPECT_TRUE(throws<ShapeError>([] { attention_moments(counting({4, 2})); }, {"attention_moments", "[4, 2]"}));
}

}  // namespace
}  // namespace treadle::test

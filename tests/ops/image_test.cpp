#include "treadle/ops/image.h"

#include <gtest/gtest.h>

#include "conformance/inputs.h"
#include "support/errors.h"
#include "support/oracle.h"
#include "support/resource_cap.h"
#include "treadle/autograd.h"
#include "treadle/ops/create.h"

namespace treadle {
namespace {

using test::expect_oracle;
using test::throws;

constexpr std::int64_t kHuge = std::int64_t{1} << 62;

TEST(Convolution, AgreesWithPyTorch) {
  expect_oracle("image/conv2d", [](auto in) { return conv2d(in[0], in[1]) + reshape(in[2], {3, 1, 1}); });
  expect_oracle("image/conv2d_options", [](auto in) {
    return conv2d(in[0], in[1], {.stride = {2, 3}, .padding = {1, 2}, .dilation = {2, 1}, .groups = 2});
  });
  expect_oracle("image/conv2d_depthwise", [](auto in) { return conv2d(in[0], in[1], {.padding = 1, .groups = 2}); });
  expect_oracle("image/conv1d",
                [](auto in) { return conv1d(in[0], in[1], {.stride = 2, .padding = 3, .dilation = 2}); });
}

TEST(Convolution, TransposedAgreesWithPyTorch) {
  expect_oracle("image/conv_transpose2d", [](auto in) {
    return conv_transpose2d(in[0], in[1], {.stride = {2, 3}, .padding = {1, 0}, .groups = 2}, {1, 2});
  });
  expect_oracle("image/conv_transpose1d",
                [](auto in) { return conv_transpose1d(in[0], in[1], {.padding = 1, .dilation = 3}, 2); });
}

TEST(Convolution, GivesTheSameBitsOnAnyNumberOfThreads) {
  conformance::Random random(1, "threads");
  const Tensor x = conformance::floats(random, {1, 24, 21, 23});
  // Winograd's tiles, patches, and the depthwise loops.
  for (const Shape& shape : {Shape{24, 24, 3, 3}, Shape{24, 24, 3, 2}, Shape{24, 1, 3, 3}}) {
    const Tensor weight = conformance::floats(random, shape);
    const auto results = [&](int threads) {
      Device& device = open_device("cpu", {.threads = threads});
      const std::vector operands{to(x, device), to(weight, device)};
      Tape tape(operands);
      const Tensor y = conv2d(operands[0], operands[1], {.padding = 1, .groups = 24 / shape[1]});
      const std::vector<Tensor> gradients = tape.gradients({&y, 1}, {&y, 1});
      return std::vector{to_bytes(y), to_bytes(gradients[0]), to_bytes(gradients[1])};
    };
    EXPECT_TRUE(results(1) == results(3)) << to_string(shape);
  }
}

TEST(Convolution, NamesWhatDoesNotFit) {
  const Tensor x = zeros({1, 4, 5, 5});
  const Tensor weight = zeros({4, 4, 3, 3});
  EXPECT_TRUE(throws<ShapeError>([&] { conv2d(x, zeros({6, 3, 3, 3})); }, {"conv2d", "[1, 4, 5, 5]", "[6, 3, 3, 3]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { conv2d(x, zeros({3, 2, 3, 3}), {.groups = 2}); }, {"conv2d", "2 groups"}));
  EXPECT_TRUE(throws<ShapeError>([&] { conv2d(x, weight, {.dilation = 3}); }, {"conv2d", "7 by 7", "5 by 5"}));
  EXPECT_TRUE(throws<ShapeError>([&] { conv2d(zeros({1, 4, 0, 5}), weight, {.padding = 2}); }, {"conv2d", "0 by 5"}));
  EXPECT_TRUE(throws<ShapeError>([&] { conv2d(x, weight, {.padding = 1 << 20}); }, {"conv2d", "pixels"}));
  EXPECT_TRUE(throws<ShapeError>([&] { conv1d(x, weight); }, {"conv1d", "3 axes"}));
  EXPECT_TRUE(throws<TypeError>([&] { conv2d(x, cast(weight, DType::i8)); }, {"conv2d", "i8"}));
  EXPECT_TRUE(throws<ValueError>([&] { conv2d(x, weight, {.stride = {1, 0}}); }, {"conv2d", "stride"}));
  EXPECT_TRUE(throws<ValueError>([&] { conv2d(x, weight, {.padding = -1}); }, {"conv2d", "padding"}));
  EXPECT_TRUE(throws<ValueError>([&] { conv2d(x, weight, {.dilation = kHuge}); }, {"conv2d", "dilation"}));
  EXPECT_TRUE(throws<ValueError>([&] { conv2d(x, weight, {.groups = 0}); }, {"conv2d", "groups"}));
  EXPECT_TRUE(throws<ValueError>([&] { conv_transpose2d(x, weight, {.stride = 2}, 2); }, {"output padding"}));
  EXPECT_TRUE(throws<ShapeError>([&] { conv_transpose2d(x, weight, {.padding = 4}); }, {"conv_transpose2d"}));
  EXPECT_TRUE(throws<ShapeError>([&] { conv_transpose2d(x, weight, {.stride = 1 << 29}); }, {"pixels"}));
  EXPECT_TRUE(throws<ShapeError>([&] { conv_transpose2d(x, zeros({3, 4, 3, 3})); }, {"conv_transpose2d", "channels"}));
}

TEST(Unfold, AgreesWithPyTorch) {
  const UnfoldOptions options{.stride = {1, 2}, .padding = {1, 0}, .dilation = {2, 1}};
  expect_oracle("image/unfold", [&](auto in) { return unfold(in[0], {2, 3}, options); });
  expect_oracle("image/fold", [&](auto in) { return fold(in[0], {3, 5}, {2, 3}, options); });
}

TEST(Unfold, NamesWhatDoesNotFit) {
  EXPECT_TRUE(throws<ShapeError>([] { unfold(zeros({4, 5, 5}), 2); }, {"unfold", "4 axes"}));
  EXPECT_TRUE(throws<ValueError>([] { unfold(zeros({1, 4, 5, 5}), 0); }, {"unfold", "kernel"}));
  EXPECT_TRUE(throws<ShapeError>([] { fold(zeros({1, 6, 4}), 3, 2); }, {"fold", "[1, 6, 4]"}));
  EXPECT_TRUE(throws<ShapeError>([] { fold(zeros({1, 8, 5}), 3, 2); }, {"fold", "[1, 8, 5]"}));
  EXPECT_TRUE(throws<ShapeError>([] { fold(zeros({1, 8, 4}), kHuge, 2); }, {"fold", "pixels"}));
}

TEST(Pool, AgreesWithPyTorch) {
  expect_oracle("image/max_pool", [](auto in) { return max_pool2d(in[0], {2, 3}); });
  expect_oracle("image/max_pool_options", [](auto in) {
    return max_pool2d(in[0], 3, {.stride = Size2d{1, 2}, .padding = 1, .dilation = {2, 1}});
  });
  expect_oracle("image/max_pool_ties", [](auto in) { return max_pool2d(in[0], 2, {.stride = 1}); });
  expect_oracle("image/avg_pool", [](auto in) { return avg_pool2d(in[0], {2, 3}); });
  expect_oracle("image/avg_pool_options",
                [](auto in) { return avg_pool2d(in[0], 3, {.stride = Size2d{1, 2}, .padding = 1}); });
}

TEST(Pool, NamesWhatDoesNotFit) {
  const Tensor x = zeros({1, 4, 5, 5});
  EXPECT_TRUE(throws<ValueError>([&] { max_pool2d(x, 3, {.padding = 2}); }, {"max_pool2d", "half"}));
  EXPECT_TRUE(throws<ShapeError>([&] { avg_pool2d(x, 6); }, {"avg_pool2d", "6 by 6"}));
  EXPECT_TRUE(throws<TypeError>([&] { max_pool2d(cast(x, DType::i32), 2); }, {"max_pool2d", "i32"}));
}

TEST(Resize, AgreesWithPyTorch) {
  const auto check = [](const std::string& name, Interpolation interpolation) {
    expect_oracle("image/" + name + "_up", [=](auto in) { return resize(in[0], {7, 8}, interpolation); });
    expect_oracle("image/" + name + "_down", [=](auto in) { return resize(in[0], {1, 3}, interpolation); });
  };
  check("nearest", Interpolation::nearest);
  check("bilinear", Interpolation::bilinear);
  check("corners", Interpolation::bilinear_corners);
}

TEST(Resize, NamesWhatDoesNotFit) {
  EXPECT_TRUE(throws<ValueError>([] { resize(zeros({1, 1, 2, 2}), {3, 0}); }, {"resize", "size"}));
  EXPECT_TRUE(throws<ShapeError>([] { resize(zeros({1, 1, 2, 2}), 1 << 20); }, {"resize", "pixels"}));
  EXPECT_TRUE(throws<ShapeError>([] { resize(zeros({1, 1, 0, 2}), 3); }, {"resize", "0 by 2"}));
}

TEST(Images, AreRefusedOnePastEachLimit) {
  const test::ResourceCap cap;
  const Tensor x = zeros({1, 1, 2, 2});
  EXPECT_TRUE(throws<ShapeError>([&] { resize(x, 1 << 15); }, {"1 to 1073741823 pixels"}));
  EXPECT_TRUE(throws<ValueError>([&] { conv2d(x, x, {.stride = 1 << 30}); }, {"stride", "to 1073741823"}));
  EXPECT_TRUE(throws<ValueError>([&] { conv2d(x, x, {.padding = 1 << 30}); }, {"padding", "to 1073741823"}));
  EXPECT_TRUE(throws<ValueError>([&] { conv2d(x, x, {.dilation = 1 << 30}); }, {"dilation", "to 1073741823"}));
}

}  // namespace
}  // namespace treadle

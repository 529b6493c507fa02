#include "treadle/ops/product.h"

#include <gtest/gtest.h>

#include <array>

#include "conformance/elements.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"
#include "support/errors.h"
#include "support/oracle.h"
#include "treadle/ops/create.h"

namespace treadle {
namespace {

using test::expect_oracle;
using test::throws;

Tensor ids_of(std::initializer_list<std::int32_t> ids, const Shape& shape, Device& device = cpu()) {
  return from_values(std::span(ids.begin(), ids.size()), shape, device);
}

TEST(Matmul, AgreesWithPyTorch) {
  for (const std::string name : {"plain", "broadcast", "shared_right"}) {
    expect_oracle("product/" + name, [](auto in) { return matmul(in[0], in[1]); });
  }
  expect_oracle("product/transposed", [](auto in) { return matmul(transpose(in[0]), transpose(in[1])); });
  expect_oracle("product/outer_products", [](auto in) { return matmul(transpose(in[0]), in[1]); });
}

TEST(Matmul, NamesWhatDoesNotFit) {
  EXPECT_TRUE(throws<ShapeError>([] { matmul(zeros({2, 3}), zeros({4, 5})); }, {"matmul", "[2, 3]", "[4, 5]"}));
  EXPECT_TRUE(throws<ShapeError>([] { matmul(zeros({2, 2, 3}), zeros({3, 3, 5})); }, {"matmul", "broadcast"}));
  EXPECT_TRUE(throws<ShapeError>([] { matmul(zeros({2, 3}), zeros({3})); }, {"matmul", "[3]"}));
  EXPECT_TRUE(throws<TypeError>([] { matmul(zeros({2, 3}), zeros({3, 5}, DType::f16)); }, {"matmul", "f16"}));
  EXPECT_TRUE(throws<TypeError>([] { matmul(zeros({2, 2}, DType::i32), zeros({2, 2}, DType::i32)); }, {"matmul"}));
  EXPECT_TRUE(throws<TypeError>([] { matmul(zeros({2, 3}), pack(zeros({3, 5}))); }, {"matmul", "packed"}));
}

TEST(Linear, AgreesWithPyTorch) {
  expect_oracle("product/linear", [](auto in) { return linear(in[0], in[1]) + in[2]; });
  for (const std::string name : {"linear_vector", "linear_grouped"}) {
    expect_oracle("product/" + name, [](auto in) { return linear(in[0], in[1]); });
    expect_oracle("product/" + name, [](auto in) { return linear(in[0], pack(in[1])); });
  }
}

TEST(Linear, PassesGradientsThroughFrozenWeights) {
  for (const std::string name : {"linear_frozen", "linear_grouped_frozen"}) {
    for (const DType type : {DType::f16, DType::i8, DType::q8_0}) {
      expect_oracle("product/" + name, [=](auto in) { return linear(in[0], cast(in[1], type)); });
      expect_oracle("product/" + name, [=](auto in) { return linear(in[0], pack(cast(in[1], type))); });
    }
  }
  expect_oracle("product/linear_row_scaled", [](auto in) { return linear(in[0], RowScaled{in[1], in[2]}); });
}

TEST(Linear, RefusesOuterAxesThatDoNotDivide) {
  EXPECT_TRUE(throws<ShapeError>([] { linear(zeros({3, 2, 4}), zeros({2, 5, 4})); }, {"linear", "[2, 5, 4]"}));
  EXPECT_TRUE(throws<ShapeError>([] { linear(zeros({3, 2, 4}), zeros({0, 5, 4})); }, {"linear", "[0, 5, 4]"}));
  EXPECT_TRUE(throws<ShapeError>([] { linear(zeros({4}), zeros({2, 5, 4})); }, {"linear", "[4]"}));
}

TEST(Linear, GivesTheSameBitsForAFloatWeightPackedOrNot) {
  conformance::Random random(1, "packed or not");
  for (const DType type : conformance::kFloatTypes) {
    const Tensor x = to(conformance::floats(random, {15, 601}), cpu());
    const Tensor weight = to(conformance::floats(random, {37, 601}, type), cpu());
    EXPECT_TRUE(to_bytes(linear(x, weight)) == to_bytes(linear(x, pack(weight)))) << name(type);
  }
}

TEST(ExpertLinear, AgreesWithPyTorch) {
  for (const std::string name : {"experts", "experts_each"}) {
    expect_oracle("product/" + name, [](auto in) { return expert_linear(in[0], in[1], in[2]); });
  }
  expect_oracle("product/experts_frozen",
                [](auto in) { return expert_linear(in[0], pack(quantize(in[1], DType::q8_0)), in[2]); });
}

TEST(ExpertLinear, GivesEachTokenTheBitsOfLinear) {
  // Expert 0 has tokens enough for tiles, expert 2 few enough for streams, and expert 1 none.
  constexpr std::int64_t kTokens = 14;
  std::array<std::int32_t, kTokens> ids{};
  ids[3] = ids[9] = 2;
  conformance::Random random(1, "bits of linear");
  const Tensor x = to(conformance::floats(random, {kTokens, 256}), cpu());
  for (const DType type : conformance::weight_types()) {
    const Tensor experts = to(conformance::weights(random, {3, 21, 256}, type), cpu());
    for (const Tensor& weight : {experts, pack(experts)}) {
      const Tensor y = expert_linear(x, weight, from_values(ids, {kTokens, 1}));
      for (std::int64_t token = 0; token < kTokens; ++token) {
        const Tensor alone = linear(select(x, 0, token), pack(select(experts, 0, ids.at(token))));
        EXPECT_TRUE(to_bytes(select(y, 0, token)) == to_bytes(alone)) << name(type) << ", token " << token;
      }
    }
  }
}

TEST(ExpertLinear, ChecksItsOperands) {
  for (Device* device : {&conformance::reference(), &cpu()}) {
    const Tensor x = zeros({2, 4}, DType::f32, *device);
    const Tensor experts = zeros({3, 5, 4}, DType::f32, *device);
    for (const std::int32_t id : {-1, 3}) {
      EXPECT_TRUE(throws<IndexError>([&] { expert_linear(x, experts, ids_of({0, id}, {2, 1}, *device)); },
                                     {"expert_linear", "[0, 3)"}));
    }
  }
  const Tensor ids = ids_of({0, 1}, {2, 1});
  EXPECT_TRUE(throws<ShapeError>([&] { expert_linear(zeros({3, 4}), zeros({3, 5, 4}), ids); }, {"[3, 4]", "[2, 1]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { expert_linear(zeros({2, 2, 4}), zeros({3, 5, 4}), ids); }, {"[2, 2, 4]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { expert_linear(zeros({2, 6}), zeros({3, 5, 4}), ids); }, {"last axis"}));
  EXPECT_TRUE(throws<ShapeError>([&] { expert_linear(zeros({2, 4}), zeros({5, 4}), ids); }, {"the experts"}));
  EXPECT_TRUE(throws<TypeError>([] { expert_linear(zeros({2, 4}), zeros({3, 5, 4}), zeros({2, 1})); }, {"the ids"}));
}

}  // namespace
}  // namespace treadle

#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "core/counters.h"
#include "support/errors.h"
#include "support/oracle.h"
#include "support/resource_cap.h"
#include "support/tensors.h"
#include "treadle/autograd.h"

namespace treadle::test {
namespace {

/// `qkv` is [tokens, 3, heads, head_dim].
Tensor turn_queries_and_keys(const Tensor& qkv, const Tensor& table) {
  rope_in_place(select(qkv, 1, 0), table);
  rope_in_place(select(qkv, 1, 1), table);
  return qkv;
}

TEST(Rope, AgreesWithPyTorchForGivenTables) {
  for (const std::string table : {"position/shared_", "position/per_head_"}) {
    expect_oracle(table + "half", [](Tensors in) { return rope(in[0], in[1]); });
    expect_oracle(table + "interleaved", [](Tensors in) { return rope(in[0], in[1], RopePairing::interleaved); });
    expect_oracle(table + "half", [](Tensors in) { return rope_in_place(in[0], in[1]); });
  }
}

TEST(Rope, HasAGradientOfItsGradient) {
  expect_oracle("position/second_order", [](Tensors in) {
    Tape tape({in[0]});
    return tape.gradients(std::array{rope(in[0], in[1])}, in.last(1));
  });
}

TEST(RopeInPlace, AgreesWithPyTorchOnAPackedQkv) {
  for (const char* name : {"position/packed", "position/packed_constant_table"}) {
    expect_oracle(name, [](Tensors in) { return turn_queries_and_keys(in[0], in[1]); });
  }
}

TEST(RopeInPlace, IsOneLaunchForEachViewAndAllocatesOnlyScratch) {
  const Tensor qkv = noise({6, 3, 2, 8}, 1);
  const Tensor table = noise({6, 2, 4}, 2);
  const Tensor expected = stack({rope(select(qkv, 1, 0), table), rope(select(qkv, 1, 1), table), select(qkv, 1, 2)}, 1);
  const Tensor at_once = clone(qkv);

  const std::int64_t before = counters().buffers_allocated;
  turn_queries_and_keys(qkv, table);
  EXPECT_EQ(counters().buffers_allocated - before, 2);
  EXPECT_TRUE(same_bits(qkv, expected));

  rope_in_place(slice(reshape(at_once, {6, 6, 8}), 1, 0, 4), table);
  EXPECT_TRUE(same_bits(at_once, expected));
}

TEST(RopeInPlace, TakesATableThatLiesInItsInput) {
  const Tensor x = noise({4, 2, 8}, 1);
  const Tensor table = slice(select(x, 0, 0), 1, 0, 4);
  const Tensor expected = rope(x, table);
  rope_in_place(x, table);
  EXPECT_TRUE(same_bits(x, expected));
}

TEST(RopeTable, AgreesWithPyTorch) {
  expect_oracle("position/scaled", [](Tensors in) {
    return rope_table(in[0], rope_frequencies(8, 100, {.factor = 2.5, .divisors = {1, 0.5, 3, 8}}), 1.5F);
  });
  expect_oracle("position/qwen2_vl",
                [](Tensors in) { return rope_table(in[0], rope_frequencies(20, 100), 1, {.pairs = {5, 3, 2}}); });
  expect_oracle("position/qwen3_vl", [](Tensors in) {
    return rope_table(in[0], rope_frequencies(20, 100), 1, {.pairs = {5, 3, 2}, .interleaved = true});
  });
  expect_oracle("position/vision", [](Tensors in) {
    return rope_table(in[0], rope_frequencies(12, 100, {.runs = 2}), 1, {.pairs = {3, 3}});
  });
}

TEST(RopeFrequencies, AgreeWithTheYarnOfTransformers) {
  for (const bool truncate : {true, false}) {
    expect_oracle(truncate ? "position/yarn" : "position/yarn_untruncated", [&](Tensors) {
      const Yarn yarn{.original_context = 2048, .beta_fast = 24, .beta_slow = 2, .truncate = truncate};
      const std::vector<double> plain = rope_frequencies(32, 10000);
      const std::vector<double> scaled = rope_frequencies(32, 10000, {.factor = 4, .yarn = yarn});
      Floats slowing;
      for (std::size_t i = 0; i < plain.size(); ++i) slowing.push_back(static_cast<float>(plain[i] / scaled[i]));
      return std::vector{vector_of(slowing), filled({}, yarn_magnitude(4))};
    });
  }
}

TEST(TimestepEmbedding, AgreesWithPyTorch) {
  expect_oracle("position/timesteps_8", [](Tensors in) { return timestep_embedding(in[0], 8, 1000); });
  expect_oracle("position/timesteps_7", [](Tensors in) { return timestep_embedding(in[0], 7, 1000); });
}

TEST(Rope, RefusesOperandsThatDoNotFit) {
  const Tensor x = counting({5, 3, 8});
  for (const Shape& table :
       {Shape{5, 2, 5}, Shape{5, 3, 4}, Shape{4, 2, 4}, Shape{4}, Shape{5, 2, 2, 4}, Shape{1, 5, 3, 2, 4}}) {
    EXPECT_TRUE(throws<ShapeError>([&] { rope(x, counting(table)); }, {"rope:", to_string(table)}));
    EXPECT_TRUE(throws<ShapeError>([&] { rope_in_place(x, counting(table)); }, {"rope_in_place:"}));
  }
  const Tensor table = counting({2, 4});
  EXPECT_TRUE(throws<ShapeError>([&] { rope(counting({8}), table); }, {"rope", "[8]"}));
  EXPECT_TRUE(throws<TypeError>([&] { rope(cast(x, DType::i32), table); }, {"rope", "i32"}));
  EXPECT_TRUE(throws<TypeError>([&] { rope(x, cast(table, DType::i32)); }, {"rope", "i32"}));
  EXPECT_TRUE(throws<ValueError>([&] { rope_in_place(broadcast_to(counting({8}), {3, 8}), table); },
                                 {"rope_in_place", "broadcast"}));
}

TEST(RopeTable, RefusesWhatMakesNoSense) {
  const std::vector<double> four = rope_frequencies(8, 100);
  const Tensor three = indices({1, 2, 3});
  EXPECT_TRUE(throws<TypeError>([&] { rope_table(cast(three, DType::i8), four); }, {"rope_table", "i8"}));
  EXPECT_TRUE(throws<ShapeError>([&] { rope_table(three, four, 1, {{2, 2}}); }, {"rope_table", "[3]", "[..., 2]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { rope_table(counting({1, 1, 1, 1, 1, 1, 1}), four); }, {"rope_table"}));
  EXPECT_TRUE(throws<ValueError>([&] { rope_table(three, four, 1, {{1, 1, 1}}); }, {"3 of the 4 pairs"}));
  EXPECT_TRUE(throws<ValueError>([&] { rope_table(three, four, 1, {{4, -1, 1}}); }, {"section 1"}));
  EXPECT_TRUE(throws<ValueError>([&] { rope_table(three, four, NAN); }, {"magnitude"}));
  EXPECT_TRUE(throws<ValueError>([&] { rope_table(three, {1, INFINITY}); }, {"frequency"}));
}

TEST(RopeFrequencies, RefuseWhatMakesNoSense) {
  const ResourceCap cap;
  const auto refuses = [](const RopeOptions& options, std::string_view phrase) {
    return throws<ValueError>([&] { rope_frequencies(8, 100, options); }, {"rope_frequencies", phrase});
  };
  EXPECT_TRUE(refuses({.factor = 0}, "factor"));
  EXPECT_TRUE(refuses({.divisors = {1, 1, 1}}, "3 divisors for 4 pairs"));
  EXPECT_TRUE(refuses({.divisors = {1, 1, NAN, 1}}, "divisor"));
  EXPECT_TRUE(refuses({.runs = 0}, "runs"));
  EXPECT_TRUE(refuses({.runs = 3}, "runs"));
  EXPECT_TRUE(refuses({.yarn = Yarn{.original_context = 0}}, "context"));
  EXPECT_TRUE(refuses({.yarn = Yarn{.beta_fast = -1}}, "beta_fast"));
  EXPECT_TRUE(refuses({.yarn = Yarn{.beta_slow = 0}}, "beta_slow"));
  EXPECT_TRUE(refuses({.yarn = Yarn{.blend = NAN}}, "blend"));
  EXPECT_TRUE(throws<ValueError>([] { rope_frequencies(8, 1, {.yarn = Yarn{}}); }, {"base above 1"}));
  EXPECT_TRUE(throws<ValueError>([] { rope_frequencies(1LL << 60, 100); }, {"channels"}));
  EXPECT_TRUE(throws<ValueError>([] { rope_frequencies((1 << 20) + 1, 100); }, {"0 to 1048576 channels"}));
  EXPECT_TRUE(throws<ValueError>([] { yarn_magnitude(0); }, {"yarn_magnitude"}));
}

TEST(TimestepEmbedding, RefusesWhatMakesNoSense) {
  const Tensor steps = counting({2});
  EXPECT_TRUE(throws<ValueError>([&] { timestep_embedding(steps, -2); }, {"timestep_embedding", "-2"}));
  EXPECT_TRUE(throws<ValueError>([&] { timestep_embedding(steps, 8, 0); }, {"timestep_embedding", "max_period"}));
  EXPECT_TRUE(throws<TypeError>([&] { timestep_embedding(cast(steps, DType::i8), 8); }, {"timestep_embedding", "i8"}));
}

}  // namespace
}  // namespace treadle::test

#include <gtest/gtest.h>

#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/oracle.h"
#include "support/tensors.h"
#include "treadle/autograd.h"

namespace treadle::test {
namespace {

TEST(TakeRows, AgreesWithPyTorch) {
  for (const char* name : {"move/take_rows", "move/take_rows_batched", "move/take_rows_broadcast"}) {
    expect_oracle(name, [](Tensors in) { return take_rows(in[0], in[1]); });
  }
}

TEST(PutRows, AgreesWithPyTorch) {
  expect_oracle("move/put_rows", [](Tensors in) { return put_rows(clone(in[0]), in[1], in[2]); });
}

TEST(Gather, AgreesWithPyTorch) {
  expect_oracle("move/gather", [](Tensors in) { return gather(in[0], -1, in[1]); });
  expect_oracle("move/gather_inner", [](Tensors in) { return gather(in[0], 1, in[1]); });
  expect_oracle("move/gather_broadcast", [](Tensors in) { return gather(in[0], 2, in[1]); });
  expect_oracle("move/index_select", [](Tensors in) {
    return std::vector{index_select(in[0], 0, in[1]), index_select(in[0], 1, in[1]), index_select(in[0], 2, in[1])};
  });
}

TEST(Scatter, AgreesWithPyTorch) {
  for (const std::string name : {"last", "inner", "rows"}) {
    const int axis = name == "last" ? -1 : 1;
    expect_oracle("move/scatter_" + name, [&](Tensors in) { return scatter(in[0], axis, in[1], in[2]); });
    expect_oracle("move/scatter_add_" + name, [&](Tensors in) { return scatter_add(in[0], axis, in[1], in[2]); });
  }
}

TEST(Scatter, BroadcastsOneValue) {
  const Tensor labels = reshape(indices({2, 0}), {2, 1});
  EXPECT_EQ(to_floats(scatter(zeros({2, 3}, DType::i8), 1, labels, ones({}))), (Floats{0, 0, 1, 1, 0, 0}));
  EXPECT_EQ(to_floats(scatter_add(zeros({3}), 0, indices({2, 0, 2}), ones({}))), (Floats{1, 0, 2}));
}

// In bf16, 256 + 1 is 256.
TEST(ScatterAdd, KeepsNarrowSumsInF32) {
  const Tensor first = zeros({1024}, DType::i32);
  const Tensor table = zeros({2, 3}, DType::bf16);
  const Floats expected = {1024, 1024, 1024, 0, 0, 0};
  for (const Shape& shape : {Shape{1024, 1}, Shape{1024, 3}}) {
    EXPECT_EQ(to_floats(scatter_add(table, 0, broadcast_to(unsqueeze(first, 1), shape), ones({}, DType::bf16))),
              expected);
  }
  Tape tape({table});
  EXPECT_EQ(to_floats(tape.gradients(sum(take_rows(table, first)))[0]), expected);
}

TEST(ScatterAdd, GivesTheSameBitsOnAnyNumberOfThreads) {
  conformance::Random random(1);
  for (const Shape& shape : {Shape{300, 1}, Shape{300, 1100}}) {
    const Tensor places = conformance::integers(random, shape, 0, 6);
    const auto on = [&](int threads) {
      Device& device = open_device("cpu", {threads, ""});
      return scatter_add(noise({7, 1100}, 1, device), 0, to(places, device), noise({300, 1100}, 2, device));
    };
    EXPECT_TRUE(same_bits(on(1), on(3)));
  }
}

TEST(TakeRows, HasAGradientThatNeedsNoMemoryButTheTable) {
  const auto gradient = [](Tensors in) {
    Tape tape({in[0]});
    const Tensor rows = take_rows(in[0], in[1]);
    return tape.gradients({&rows, 1}, in.subspan(2));
  };
  const std::vector inputs = {zeros({1000, 8}, DType::f16), indices({999, 3, 999}), ones({3, 8})};
  const std::string plan = Program(gradient, inputs).describe();
  EXPECT_EQ(plan.find("f32[1000"), std::string::npos) << plan;
  EXPECT_TRUE(plan.ends_with("scatter(f16[1000, 8], i32[3, 1], f32[3, 8]) -> f16[1000, 8] on cpu\n")) << plan;
}

TEST(PutRows, WritesInPlaceAndReadsOverlappingRowsFirst) {
  for (Device* device : {&cpu(), &reference()}) {
    const Tensor table = counting({3, 2}, *device);
    EXPECT_TRUE(overlap(put_rows(table, indices({1, 2, 0}, *device), table), table));
    EXPECT_EQ(to_floats(table), (Floats{4, 5, 0, 1, 2, 3}));
  }
}

TEST(PutRows, EncodesAsQuantizeDoesAndTouchesNoOtherRow) {
  const Tensor before = noise({3, 64}, 1);
  const Tensor rows = noise({2, 64}, 2);
  const Tensor after = stack({select(before, 0, 0), select(rows, 0, 1), select(before, 0, 2)}, 0);
  for (const DType dtype : {DType::f16, DType::bf16, DType::q4_0, DType::q5_1, DType::q8_0, DType::iq4_nl}) {
    EXPECT_TRUE(same_bits(put_rows(cast(before, dtype), indices({1, 1}), rows), cast(after, dtype))) << name(dtype);
  }
}

TEST(Indices, OutOfRangeAreRefusedBeforeAnythingIsWritten) {
  for (Device* device : {&cpu(), &reference()}) {
    const Tensor x = counting({3, 2}, *device);
    const Tensor values = filled({2, 2}, 9, *device);
    for (const std::int64_t bad : {std::int64_t{-1}, std::int64_t{3}, std::int64_t{1} << 32}) {
      const Tensor places = from_values(std::vector<std::int64_t>{0, bad}, {2}, *device);
      const std::string index = "index " + std::to_string(bad);
      EXPECT_TRUE(throws<IndexError>([&] { put_rows(x, places, values); }, {"put_rows", index, "[0, 3)"}));
      EXPECT_TRUE(throws<IndexError>([&] { index_select(x, 0, places); }, {"index_select", index}));
      EXPECT_TRUE(throws<IndexError>([&] { gather(x, 0, unsqueeze(places, 0)); }, {"gather", index}));
      EXPECT_TRUE(throws<IndexError>([&] { scatter(x, 0, places, values); }, {"scatter:", index}));
      EXPECT_TRUE(throws<IndexError>([&] { scatter_add(x, 0, places, values); }, {"scatter_add", index}));
      EXPECT_TRUE(throws<IndexError>([&] { take_rows(broadcast_to(x, {2, 3, 2}), places); }, {"take_rows", index}));
    }
    EXPECT_TRUE(throws<IndexError>([&] { put_rows(slice(x, 0, 0, 0), indices({0, 0}, *device), values); }));
    EXPECT_TRUE(throws<IndexError>([&] { index_select(slice(x, 0, 0, 0), 0, indices({0}, *device)); }));
    EXPECT_EQ(to_floats(x), to_floats(counting({3, 2})));
  }
}

TEST(Indices, ThatDoNotFitAreNamed) {
  const Tensor x = counting({3, 2});
  const Tensor two = indices({0, 1});
  const Tensor rows = counting({2, 2});
  const Tensor blocks = quantize(counting({2, 32}), DType::q8_0);
  EXPECT_TRUE(throws<ShapeError>([&] { gather(x, 0, two); }, {"gather", "[2]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { gather(x, 1, unsqueeze(two, 1)); }, {"gather", "[3, 2]", "[2, 1]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { gather(x, 2, two); }, {"gather", "axis 2"}));
  EXPECT_TRUE(throws<TypeError>([&] { gather(x, 0, x); }, {"gather", "f32"}));
  EXPECT_TRUE(throws<TypeError>([&] { index_select(blocks, 1, two); }, {"index_select", "q8_0"}));
  EXPECT_TRUE(throws<ShapeError>([&] { scatter(x, 1, two, rows); }, {"scatter", "[2, 2]", "[3, 2]"}));
  EXPECT_TRUE(throws<TypeError>([&] { scatter_add(two, 0, two, two); }, {"scatter_add", "i32"}));
  EXPECT_TRUE(throws<ShapeError>([&] { take_rows(counting({3, 2, 2}), unsqueeze(two, 1)); }, {"take_rows", "[2, 1]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { put_rows(x, two, x); }, {"put_rows", "[3, 2]", "[2]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { put_rows(two, two, rows); }, {"put_rows", "[2]"}));
  EXPECT_TRUE(throws<ValueError>([&] { put_rows(pack(x), two, rows); }, {"put_rows", "read-only"}));
  EXPECT_TRUE(throws<ValueError>([&] { put_rows(broadcast_to(two, {3, 2}), two, rows); }, {"put_rows", "broadcast"}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { put_rows(empty({2, 256}, DType::iq2_xs), two, zeros({2, 256})); },
                                       {"put_rows", "iq2_xs"}));
}

}  // namespace
}  // namespace treadle::test

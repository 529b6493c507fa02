#include <gtest/gtest.h>

#include <cmath>

#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/oracle.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

using Integers = std::vector<std::int64_t>;

TEST(AxisViews, AgreeWithPyTorch) {
  expect_oracle("move/select", [](Tensors in) { return std::vector{select(in[0], 1, -1), select(in[0], -1, 1)}; });
  expect_oracle("move/unsqueeze", [](Tensors in) {
    return std::vector{unsqueeze(in[0], 1), unsqueeze(in[0], -1), squeeze(slice(in[0], 1, 1, 2), 1)};
  });
  expect_oracle("move/split", [](Tensors in) { return split(in[0], {1, 0, 3}, -1); });
}

TEST(Rearrangements, AgreeWithPyTorch) {
  expect_oracle("move/concat", [](Tensors in) { return concat({in[0], in[1], in[0]}, 1); });
  expect_oracle("move/stack", [](Tensors in) {
    return std::vector{stack({in[0], transpose(in[1])}, 0), stack({in[0], transpose(in[1])}, -1)};
  });
  expect_oracle("move/tile", [](Tensors in) { return std::vector{tile(in[0], {2, 2, 3}), tile(in[0], {2})}; });
  expect_oracle("move/repeat", [](Tensors in) { return std::vector{repeat(in[0], 2, 0), repeat(in[0], 3, -1)}; });
  expect_oracle("move/roll", [](Tensors in) {
    return std::vector{roll(in[0], 1, 2), roll(in[0], -4, 1), roll(transpose(in[0]), 8, 1)};
  });
  expect_oracle("move/flip", [](Tensors in) { return std::vector{flip(in[0], 0), flip(in[0], 1), flip(in[0], 2)}; });
  expect_oracle("move/pad", [](Tensors in) { return pad(in[0], 1, 1, 2, Padding::constant, -1.5); });
  expect_oracle("move/pad_reflect", [](Tensors in) { return pad(in[0], -1, 3, 2, Padding::reflect); });
  expect_oracle("move/pad_edge", [](Tensors in) { return pad(in[0], -1, 2, 1, Padding::edge); });
}

TEST(Triangles, AgreeWithPyTorch) {
  expect_oracle("move/triangles", [](Tensors in) {
    return std::vector{tril(in[0]), tril(in[0], -1), triu(in[0], 2), triu(in[0], INT64_MIN)};
  });
  expect_oracle("move/causal_mask", [](Tensors in) { return tril(in[0], 1, -INFINITY); });
}

TEST(WritesIntoAView, AgreeWithPyTorch) {
  expect_oracle("move/set", [](Tensors in) {
    Tensor result = clone(in[0]);
    copy(in[1], slice(result, 2, 1, 4, 2));
    return result;
  });
  expect_oracle("move/accumulate", [](Tensors in) {
    Tensor result = clone(in[0]);
    const Tensor part = slice(result, 2, 1, 4, 2);
    copy(part + in[1], part);
    return result;
  });
}

TEST(Rearrangements, ShareNothingEvenIfNothingMoves) {
  const Tensor x = counting({2, 3});
  for (const Tensor& same :
       {clone(x), concat({x}, 0), tile(x, {1, 1}), repeat(x, 1, 0), roll(x, 3, 1), pad(x, 0, 0, 0)}) {
    EXPECT_TRUE(same_bits(same, x));
    EXPECT_FALSE(overlap(same, x));
  }
}

TEST(Rearrangements, TakeTheExtremesOfRankCountAndShift) {
  EXPECT_EQ(to_floats(tile(counting({1, 1, 1, 1, 1, 1, 2, 1}), {2, 1, 1, 1, 1, 1, 1, 2})),
            (Floats{0, 0, 1, 1, 0, 0, 1, 1}));
  EXPECT_EQ(tile(counting({2, 3}), {0, 2}).shape(), (Shape{0, 6}));
  EXPECT_EQ(to_floats(stack({counting({}), filled({}, 5)}, 0)), (Floats{0, 5}));
  EXPECT_EQ(to_floats(roll(counting({3}), INT64_MIN, 0)), (Floats{2, 0, 1}));
  EXPECT_EQ(to_floats(pad(counting({0}), 0, 1, 1, Padding::constant, 4)), (Floats{4, 4}));
  EXPECT_EQ(flip(counting({2, 0}), 1).shape(), (Shape{2, 0}));
}

TEST(Rearrangements, KeepIntegersThatADoubleWouldRound) {
  for (Device* device : {&cpu(), &reference()}) {
    const Tensor x = from_values(Integers{INT64_MIN + 1, 7, INT64_MAX - 1}, {3}, *device);
    EXPECT_EQ(to_integers(flip(x, 0)), (Integers{INT64_MAX - 1, 7, INT64_MIN + 1}));
    EXPECT_EQ(to_integers(roll(x, 1, 0)), (Integers{INT64_MAX - 1, INT64_MIN + 1, 7}));
    EXPECT_EQ(to_integers(indices({16777217}, *device)), Integers{16777217});
  }
  EXPECT_TRUE(throws<TypeError>([] { to_integers(counting({2})); }, {"to_integers", "f32[2]"}));
}

TEST(Rearrangements, MoveWholeBlocksAlongTheLastAxis) {
  const Tensor x = quantize(noise({2, 64}, 1), DType::q4_0);
  const Tensor decoded = cast(x, DType::f32);
  EXPECT_EQ(to_floats(roll(x, 32, 1)), to_floats(roll(decoded, 32, 1)));
  EXPECT_EQ(to_floats(pad(x, 1, 32, 0)), to_floats(pad(decoded, 1, 32, 0)));
  EXPECT_TRUE(throws<ShapeError>([&] { roll(x, 1, 1); }, {"roll", "q4_0[2, 64]", "blocks of 32"}));
  EXPECT_TRUE(throws<ShapeError>([&] { flip(x, 1); }, {"flip", "blocks"}));
  EXPECT_TRUE(throws<ShapeError>([&] { repeat(x, 32, 1); }, {"repeat", "blocks"}));
  EXPECT_TRUE(throws<ShapeError>([&] { stack({x, x}, 2); }, {"stack", "blocks"}));
  EXPECT_TRUE(throws<ShapeError>([&] { pad(x, 1, 32, 0, Padding::edge); }, {"pad", "blocks"}));
  EXPECT_TRUE(throws<ShapeError>([&] { select(x, 1, 0); }, {"select", "blocks"}));
  EXPECT_TRUE(throws<TypeError>([&] { tril(x); }, {"tril", "q4_0"}));
}

TEST(Rearrangements, NameWhatDoesNotFit) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(throws<IndexError>([&] { select(x, 1, 3); }, {"select", "[2, 3]", "index 3"}));
  EXPECT_TRUE(throws<IndexError>([&] { select(x, 0, -3); }, {"select", "-3"}));
  EXPECT_TRUE(throws<ShapeError>([&] { unsqueeze(x, 3); }, {"unsqueeze", "[2, 3]", "axis 3"}));
  EXPECT_TRUE(throws<ShapeError>([] { unsqueeze(counting({1, 1, 1, 1, 1, 1, 1, 1}), 0); }, {"unsqueeze"}));
  EXPECT_TRUE(throws<ShapeError>([&] { squeeze(x, 0); }, {"squeeze", "[2, 3]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { split(x, {1, 1}, 1); }, {"split", "[1, 1]", "[2, 3]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { split(x, {3, -1, 1}, 1); }, {"split"}));
  EXPECT_TRUE(throws<ValueError>([] { concat({}, 0); }, {"concat"}));
  EXPECT_TRUE(throws<ShapeError>([&] { concat({x, counting({3, 3})}, 1); }, {"concat", "[2, 3]", "[3, 3]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { concat({x, counting({3})}, 0); }, {"concat", "[3]"}));
  EXPECT_TRUE(throws<TypeError>([&] { concat({x, cast(x, DType::f16)}, 0); }, {"concat", "f16"}));
  EXPECT_TRUE(throws<DeviceError>([&] { concat({x, to(x, reference())}, 0); }, {"concat"}));
  EXPECT_TRUE(throws<ShapeError>([&] { stack({x, counting({1, 3})}, 0); }, {"stack", "[1, 3]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { tile(x, {-1}); }, {"tile", "-1"}));
  EXPECT_TRUE(throws<ShapeError>([&] { repeat(x, INT64_MAX, 0); }, {"repeat", "too long"}));
  EXPECT_TRUE(throws<ShapeError>([&] { roll(x, 1, 2); }, {"roll", "axis 2"}));
  EXPECT_TRUE(throws<ShapeError>([&] { pad(x, 0, -1, 0); }, {"pad", "-1"}));
  EXPECT_TRUE(throws<ShapeError>([&] { pad(x, 0, INT64_MAX, 1); }, {"pad", "too long"}));
  EXPECT_TRUE(throws<ShapeError>([&] { pad(x, 1, 0, 3, Padding::reflect); }, {"pad", "[2, 3]"}));
  EXPECT_TRUE(throws<ShapeError>([] { pad(counting({0}), 0, 1, 0, Padding::edge); }, {"pad", "[0]"}));
  EXPECT_TRUE(throws<ShapeError>([] { triu(counting({3})); }, {"triu", "[3]"}));
}

TEST(Copy, GoesBetweenDisjointSlicesOfOneBuffer) {
  const auto shuffle = [](const Tensor& x) {
    Tensor y = clone(x);
    copy(select(y, 0, 0), select(y, 0, 2));
    copy(select(y, 1, 1), select(y, 1, 0));
    return y;
  };
  const Floats expected = {1, 1, 2, 4, 4, 5, 1, 1, 2};
  EXPECT_EQ(to_floats(shuffle(counting({3, 3}))), expected);
  EXPECT_EQ(to_floats(compile(shuffle, counting({3, 3}))(counting({3, 3}))), expected);
}

// Only the pages that are touched take up memory, so the views are narrow.
TEST(LargeTensors, AreReachedPastFourGibibytes) {
  constexpr std::int64_t kRows = 33;
  constexpr std::int64_t kWidth = (1 << 27) + 64;
  const Tensor whole = allocate(dense_layout(DType::i8, {kRows, kWidth}), cpu(), MemoryUse::gradual);
  const Tensor edge = slice(whole, 1, kWidth - 20, kWidth);
  const Tensor values = cast(noise({20, kRows}, 1, cpu(), 30), DType::i8);
  copy(transpose(values), edge);
  EXPECT_EQ(to_floats(select(edge, 0, -1)), to_floats(select(values, 1, -1)));
  EXPECT_TRUE(same_bits(contiguous(transpose(edge)), values));

  const Tensor last = indices({kRows - 1});
  const Tensor last_row = transpose(slice(values, 1, kRows - 1, kRows));
  EXPECT_EQ(to_floats(take_rows(edge, last)), to_floats(last_row));
  EXPECT_TRUE(same_bits(gather(edge, 0, broadcast_to(last, {1, 20})), last_row));
  put_rows(edge, last, counting({1, 20}));
  EXPECT_EQ(to_floats(select(edge, 0, -1)), to_floats(counting({20})));
}

}  // namespace
}  // namespace treadle::test

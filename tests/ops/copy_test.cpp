#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

using conformance::values_of;

TEST(Copy, BroadcastsItsSourceAndReturnsItsDestination) {
  const Tensor destination = empty({2, 3}, DType::f16);
  EXPECT_TRUE(overlap(copy(counting({2, 1}), destination), destination));
  EXPECT_EQ(to_floats(destination), (Floats{0, 0, 0, 1, 1, 1}));
  EXPECT_TRUE(throws<ShapeError>([&] { copy(counting({2}), destination); }, {"[2]", "[2, 3]"}));
  EXPECT_TRUE(throws<ValueError>([&] { copy(destination, broadcast_to(empty({3}), {2, 3})); }, {"broadcast"}));
}

TEST(Copy, ReadsAllOfAnOverlappingSourceFirst) {
  for (Device* device : {&cpu(), &reference()}) {
    const Tensor x = counting({5, 1}, *device);
    copy(slice(x, 0, 0, 4), slice(x, 0, 1, 5));
    EXPECT_EQ(to_floats(x), (Floats{0, 0, 1, 2, 3}));
    const Tensor square = counting({3, 3}, *device);
    copy(transpose(square), square);
    EXPECT_EQ(to_floats(square), (Floats{0, 3, 6, 1, 4, 7, 2, 5, 8}));
  }
}

TEST(Copy, SeesThatTwoWrapsShareMemory) {
  std::array<float, 4> memory = {1, 2, 3, 4};
  copy(wrap(memory.data(), {3, 1}, DType::f32), wrap(&memory[1], {3, 1}, DType::f32));
  EXPECT_EQ(memory, (std::array<float, 4>{1, 1, 2, 3}));
}

TEST(Cast, RoundsFloatsToEvenAndTruncatesAndSaturatesIntegers) {
  for (Device* device : {&cpu(), &reference()}) {
    EXPECT_EQ(to_floats(cast(vector_of({2049, 2051, 65519, 65520}, *device), DType::f16)),
              (Floats{2048, 2052, 65504, INFINITY}));
    EXPECT_EQ(to_floats(cast(vector_of({257, 259}, *device), DType::bf16)), (Floats{256, 260}));
    const Tensor x = vector_of({1.9F, -1.9F, 3e9F, -INFINITY, NAN}, *device);
    EXPECT_EQ(to_floats(cast(x, DType::i8)), (Floats{1, -1, 127, -128, 0}));
    EXPECT_EQ(values_of(cast(x, DType::i32)), (std::vector<double>{1, -1, INT32_MAX, INT32_MIN, 0}));
  }
}

TEST(Cast, KeepsIntegersThatAFloatWouldRound) {
  for (Device* device : {&cpu(), &reference()}) {
    const Tensor wide = cast(indices({16777217, INT32_MIN + 1}, *device), DType::i64);
    EXPECT_EQ(values_of(cast(wide, DType::i32)), (std::vector<double>{16777217, INT32_MIN + 1}));
  }
}

TEST(Cast, AndContiguousReturnATensorThatNeedsNoChange) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(overlap(cast(x, DType::f32), x));
  EXPECT_TRUE(overlap(contiguous(x), x));
  EXPECT_FALSE(overlap(contiguous(transpose(x)), x));
}

TEST(Quantize, NeedsABlockFormatWithAnEncoderAndWholeBlocks) {
  EXPECT_TRUE(throws<TypeError>([] { quantize(counting({256}), DType::f16); }, {"f16"}));
  EXPECT_TRUE(throws<UnsupportedError>([] { quantize(counting({256}), DType::iq2_xs); }, {"iq2_xs"}));
  EXPECT_TRUE(throws<ShapeError>([] { quantize(counting({576}), DType::q4_k); }, {"256", "576"}));
}

TEST(Pack, GivesAnImmutableCopyThatOnlySomeOpsTake) {
  const Tensor source = counting({5, 3});
  const Tensor packed = pack(source);
  copy(vector_of({0}), source);
  EXPECT_TRUE(packed.is_packed());
  EXPECT_EQ(to_floats(packed), to_floats(counting({5, 3})));
  EXPECT_EQ(to_floats(copy(packed, transpose(empty({3, 5}, DType::f16)))), to_floats(packed));
  EXPECT_TRUE(throws<ValueError>([&] { copy(source, packed); }, {"read-only"}));
  EXPECT_TRUE(throws<TypeError>([&] { relu(packed); }, {"packed"}));
  EXPECT_TRUE(throws<TypeError>([&] { source + packed; }, {"packed"}));
  EXPECT_TRUE(throws<TypeError>([&] { transpose(packed); }, {"packed"}));
  EXPECT_TRUE(throws<TypeError>([&] { reshape(packed, {15}); }, {"packed"}));
  EXPECT_TRUE(throws<TypeError>([&] { linear(packed, source); }, {"packed"}));
  EXPECT_TRUE(throws<ShapeError>([] { pack(counting({3})); }, {"pack"}));
}

TEST(Pack, KeepsEveryRowOfAWeightTooLargeToPackAtOnce) {
  const Tensor weight = counting({4999, 1000});
  const Tensor packed = pack(weight);
  EXPECT_TRUE(same_bits(packed, weight));
  EXPECT_TRUE(same_bits(take_rows(packed, indices({4998})), slice(weight, 0, 4998, 4999)));
}

TEST(To, SharesHostMemoryUnlessItIsPacked) {
  const Tensor x = counting({5, 3});
  const Tensor moved = to(transpose(x), reference());
  EXPECT_EQ(&moved.device(), &reference());
  EXPECT_TRUE(overlap(moved, x));
  const Tensor repacked = to(pack(x), reference());
  EXPECT_TRUE(repacked.is_packed());
  EXPECT_EQ(to_floats(repacked), to_floats(x));
}

TEST(HostData, MustFillTheShapeExactly) {
  EXPECT_TRUE(throws<ShapeError>([] { from_values(Floats(5), {2, 3}); }, {"[2, 3]", "6", "5"}));
  EXPECT_TRUE(throws<ShapeError>([] { from_bytes(std::vector<std::byte>(35), {32}, DType::q8_0); }, {"34", "35"}));
}

TEST(QuantizeRows, GivesEachRowItsOwnScale) {
  const RowScaled rows = quantize_rows(from_values(Floats{254, -101.2F, 0, 0, 0.25F, -0.49609375F}, {3, 2}));
  EXPECT_EQ(to_floats(rows.codes), (Floats{127, -51, 0, 0, 64, -127}));
  EXPECT_EQ(to_floats(rows.scales), (Floats{2, 0, 0x1p-8F}));
  EXPECT_EQ(to_floats(dequantize(rows)), (Floats{254, -102, 0, 0, 0.25F, -0.49609375F}));
  EXPECT_TRUE(throws<ValueError>([] { quantize_rows(from_values(Floats{1, NAN}, {2, 1})); }, {"row 1"}));
}

}  // namespace
}  // namespace treadle::test

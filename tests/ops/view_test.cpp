#include <gtest/gtest.h>

#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

using conformance::Random;
using conformance::values_of;

TEST(View, PermuteSliceAndBroadcastPickTheElementsThatNumPyDoes) {
  const Tensor x = counting({2, 3, 2});
  EXPECT_EQ(to_floats(permute(x, {2, 0, 1})), (Floats{0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11}));
  EXPECT_EQ(to_floats(transpose(x)), (Floats{0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11}));
  EXPECT_EQ(to_floats(slice(x, -2, 0, 3, 2)), (Floats{0, 1, 4, 5, 6, 7, 10, 11}));
  EXPECT_EQ(to_floats(slice(x, 1, 1, 3, INT64_MAX)), (Floats{2, 3, 8, 9}));
  EXPECT_EQ(slice(x, 1, 3, 3).shape(), (Shape{2, 0, 2}));
  EXPECT_EQ(to_floats(broadcast_to(counting({2, 1}), {2, 2, 2})), (Floats{0, 0, 1, 1, 0, 0, 1, 1}));
}

TEST(View, SharesItsSourcesElements) {
  const Tensor x = counting({2, 3});
  copy(vector_of({-1}), slice(transpose(x), 0, 1, 2));
  EXPECT_EQ(to_floats(x), (Floats{0, -1, 2, 3, -1, 5}));
}

TEST(Reshape, CopiesOnlyWhenNoStridesFit) {
  const Tensor x = counting({4, 6, 2});
  EXPECT_EQ(reshape(x, {-1, 8}).shape(), (Shape{6, 8}));
  EXPECT_TRUE(overlap(x, reshape(slice(x, 2, 0, 1), {24})));
  EXPECT_TRUE(overlap(x, reshape(slice(x, 1, 0, 4), {2, 2, 1, 8})));
  EXPECT_TRUE(overlap(x, reshape(permute(x, {2, 0, 1}), {2, 3, 8})));
  EXPECT_FALSE(overlap(x, reshape(slice(x, 1, 0, 4), {32})));
  EXPECT_FALSE(overlap(x, reshape(transpose(x), {4, 12})));
}

Tensor random_view(Random& random, const Tensor& x) {
  const auto axis = [&] { return static_cast<int>(random.integer(0, x.rank() - 1)); };
  const int first = axis();
  if (random.one_in(2)) return transpose(x, first, axis());
  Shape shape = x.shape();
  if (shape[first] > 1) return slice(x, first, 0, shape[first], random.integer(1, 2));
  shape[first] = 3;
  return broadcast_to(x, shape);
}

Shape random_factors(Random& random, std::int64_t count) {
  Shape shape;
  while (shape.rank() < 4) {
    const std::int64_t size = random.integer(1, 6);
    if (count % size != 0) continue;
    shape.push_back(size);
    count /= size;
  }
  shape.push_back(count);
  return shape;
}

TEST(Reshape, KeepsTheRowMajorOrderOfAnyView) {
  Random random(1);
  for (int round = 0; round < 1000; ++round) {
    Tensor x = counting(random_factors(random, 144));
    for (std::int64_t views = random.integer(1, 3); views > 0; --views) x = random_view(random, x);
    const Shape shape = random_factors(random, x.count());
    ASSERT_EQ(values_of(reshape(x, shape)), values_of(x)) << to_string(x.data().layout) << " as " << to_string(shape);
  }
}

TEST(View, RefusesArgumentsThatDoNotFit) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(throws<ShapeError>([&] { reshape(x, {4, -1}); }, {"reshape", "[2, 3]", "[4, -1]"}));
  EXPECT_TRUE(throws<ShapeError>([&] { reshape(x, {-1, -1}); }));
  EXPECT_TRUE(throws<ShapeError>([&] { reshape(counting({0, 3}), {0, -1}); }));
  for (const Shape& axes : {Shape{0}, Shape{0, 0}, Shape{0, 2}, Shape{0, 1, 1}, Shape{1, -1}}) {
    EXPECT_TRUE(throws<ShapeError>([&] { permute(x, axes); }, {"permute"})) << to_string(axes);
  }
  EXPECT_TRUE(throws<ShapeError>([&] { transpose(counting({3})); }, {"transpose"}));
  for (const Shape& cut : {Shape{-1, 2, 1}, Shape{2, 1, 1}, Shape{0, 4, 1}, Shape{0, 3, 0}, Shape{0, 3, -1}}) {
    EXPECT_TRUE(throws<ShapeError>([&] { slice(x, 1, cut[0], cut[1], cut[2]); }, {"slice"})) << to_string(cut);
  }
  for (const Shape& shape : {Shape{3}, Shape{4, 3}, Shape{-1, 2, 3}}) {
    EXPECT_TRUE(throws<ShapeError>([&] { broadcast_to(x, shape); })) << to_string(shape);
  }
}

TEST(View, OfABlockFormatKeepsWholeBlocks) {
  const Tensor x = quantize(noise({32, 96}, 1), DType::q8_0);
  const Tensor decoded = cast(x, DType::f32);
  EXPECT_EQ(to_floats(slice(slice(x, 1, 32, 96), 0, 1, 9, 3)), to_floats(slice(slice(decoded, 1, 32, 96), 0, 1, 9, 3)));
  EXPECT_EQ(to_floats(transpose(reshape(x, {32, 3, 32}), 0, 1)),
            to_floats(transpose(reshape(decoded, {32, 3, 32}), 0, 1)));
  EXPECT_TRUE(throws<ShapeError>([&] { transpose(x); }, {"blocks of 32"}));
  EXPECT_TRUE(throws<ShapeError>([&] { slice(x, 1, 16, 48); }, {"blocks of 32"}));
  EXPECT_TRUE(throws<ShapeError>([&] { slice(x, 1, 0, 64, 2); }, {"blocks of 32"}));
  EXPECT_TRUE(throws<ShapeError>([&] { reshape(x, {64, 48}); }));
}

TEST(View, PermutesMoreThanTwoGibibytes) {
  constexpr std::int64_t kSide = 47;
  constexpr std::int64_t kWidth = 1 << 20;
  if (describe(cpu()).free_bytes < 2 * kSide * kSide * kWidth) GTEST_SKIP() << "it needs 4.6 GB of free memory";

  // Only the page that ends each row is touched. It gets the row's two indices.
  const Tensor source = allocate(dense_layout(DType::i8, {kSide, kSide, kWidth}), cpu(), MemoryUse::gradual);
  const auto row_ends = [](const Tensor& x) { return slice(x, 2, kWidth - 2, kWidth); };
  std::vector<std::int32_t> marks;
  std::vector<double> swapped;
  for (std::int32_t i = 0; i < kSide; ++i) {
    for (std::int32_t j = 0; j < kSide; ++j) {
      marks.insert(marks.end(), {i, j});
      swapped.push_back(j);
      swapped.push_back(i);
    }
  }
  copy(from_values(marks, {kSide, kSide, 2}), row_ends(source));

  const Tensor permuted = permute(source, {1, 0, 2});
  EXPECT_EQ(values_of(contiguous(row_ends(permuted))), swapped);
  EXPECT_EQ(values_of(contiguous(row_ends(contiguous(permuted)))), swapped);
}

}  // namespace
}  // namespace treadle::test

#include "ops/create.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "support/errors.h"
#include "support/oracle.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

using conformance::values_of;
using Doubles = std::vector<double>;

TEST(Create, AgreesWithPyTorch) {
  expect_oracle("elementwise/new", [](Tensors in) {
    Device& device = in[0].device();
    return std::vector{full({2, 2}, 1.25, DType::f32, device),
                       full({3}, -2.75, DType::i32, device),
                       zeros({}, DType::f32, device),
                       ones({2}, DType::i64, device),
                       full_like(in[0], 7),
                       zeros_like(in[0]),
                       arange(0.5, 2, 0.2, DType::f32, device),
                       arange(10, -3, -4, DType::i32, device)};
  });
}

TEST(Create, KeepsIntegersThatAnF32WouldRound) {
  for (Device* device : {&reference(), &cpu()}) {
    EXPECT_EQ(values_of(full({2}, 16777217, DType::i32, *device)), (Doubles{16777217, 16777217}));
    EXPECT_EQ(values_of(full({}, 0.9999999999, DType::i8, *device)), Doubles{0});
    EXPECT_EQ(values_of(arange(0x1p52, 0x1p52 + 2, 1, DType::i64, *device)), (Doubles{0x1p52, 0x1p52 + 1}));
    EXPECT_EQ(values_of(arange(126, 128, 1, DType::i8, *device)), (Doubles{126, 127}));
  }
}

TEST(Create, NamesWhatItCannotMake) {
  EXPECT_TRUE(throws<TypeError>([] { zeros({32}, DType::q8_0); }, {"full", "q8_0"}));
  EXPECT_TRUE(throws<TypeError>([] { arange(0, 32, 1, DType::q4_0); }, {"arange", "q4_0"}));
  EXPECT_TRUE(throws<ShapeError>([] { full({2, -1}, 0); }, {"full", "[2, -1]"}));
  EXPECT_TRUE(throws<ShapeError>([] { random_normal({-1}, 0); }, {"random_normal", "[-1]"}));
  EXPECT_TRUE(throws<ShapeError>([] { random_uniform({1LL << 40, 1LL << 40}, 0); }));
  EXPECT_TRUE(throws<ShapeError>([] { arange(-1e308, 1e308); }, {"arange", "too many"}));
  EXPECT_TRUE(throws<ValueError>([] { arange(0, 1, 0); }, {"arange", "steps of 0"}));
  EXPECT_TRUE(throws<ValueError>([] { arange(0, INFINITY); }, {"arange", "inf"}));
  EXPECT_TRUE(throws<ValueError>([] { arange(0, 2.1, 0.5, DType::i32); }, {"arange", "0.5", "i32"}));
  EXPECT_TRUE(throws<ValueError>([] { arange(0, 129, 1, DType::i8); }, {"arange", "128", "i8"}));
}

// The known answers that the generator's authors publish with Random123.
TEST(Random, IsThreefry) {
  EXPECT_EQ(ops::threefry(0, 0), (ops::Words{0x6B200159, 0x99BA4EFE}));
  EXPECT_EQ(ops::threefry(~0ULL, ~0ULL), (ops::Words{0x1CB996FC, 0xBB002BE7}));
  EXPECT_EQ(ops::threefry(0x0370734413198A2E, 0x85A308D3243F6A88), (ops::Words{0xC4923A9C, 0x483DF7A0}));
  EXPECT_EQ(to_floats(random_uniform({}, 0)), Floats{0x6B2001 * 0x1p-24F});
}

TEST(Random, DependsOnlyOnTheSeedAndThePlace) {
  for (const auto draw : {random_uniform, random_normal}) {
    const Tensor whole = draw({40000}, 7, cpu());
    EXPECT_TRUE(same_bits(draw({3, 11}, 7, cpu()), reshape(slice(whole, 0, 0, 33), {3, 11})));
    EXPECT_TRUE(same_bits(draw({40000}, 7, open_device("cpu", {.threads = 3})), whole));
    Program program = compile([&] { return draw({40000}, 7, cpu()); });
    EXPECT_TRUE(same_bits(program(), whole));
    EXPECT_TRUE(same_bits(program(), whole));
  }
}

constexpr std::int64_t kDraws = 1 << 16;

/// Pearson's statistic of the pairs (a[i], b[i]) over 16 by 16 equal cells of the unit square. If they are uniform and
/// independent it has 255 degrees of freedom, and lies outside [150, 400] less than once in ten million times.
testing::AssertionResult fill_the_square(std::span<const double> a, std::span<const double> b) {
  std::array<double, 256> counts{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    ++counts.at(16 * static_cast<std::size_t>(16 * a[i]) + static_cast<std::size_t>(16 * b[i]));
  }
  const double expected = static_cast<double>(a.size()) / 256;
  double statistic = 0;
  for (const double count : counts) statistic += (count - expected) * (count - expected) / expected;
  return testing::AssertionResult(statistic > 150 && statistic < 400) << "chi squared is " << statistic;
}

/// The share of the normal distribution that lies below each draw, which is uniform if the draws are normal.
Doubles normal_shares(std::uint64_t seed) {
  Doubles values = values_of(random_normal({kDraws}, seed));
  for (double& value : values) value = std::erfc(-value / std::numbers::sqrt2) / 2;
  return values;
}

Doubles uniform(std::uint64_t seed) { return values_of(random_uniform({kDraws}, seed)); }

TEST(Random, HasItsDistributionWithNoTieBetweenNeighboursOrSeeds) {
  for (const auto draw : {uniform, normal_shares}) {
    const Doubles values = draw(1);
    std::array<Doubles, 2> neighbours;
    for (std::size_t i = 0; i < values.size(); ++i) neighbours.at(i % 2).push_back(values[i]);
    EXPECT_TRUE(fill_the_square(neighbours[0], neighbours[1]));
    EXPECT_TRUE(fill_the_square(values, draw(2)));
    EXPECT_TRUE(fill_the_square(values, draw(1 + (1ULL << 32))));
    EXPECT_FALSE(fill_the_square(values, values));
  }
  EXPECT_TRUE(fill_the_square(uniform(1), normal_shares(1)));
}

TEST(Random, NormalDrawsReachIntoTheTails) {
  // A share of 0.0027 lies more than 3 from the mean. The count is close to Poisson's.
  const double expected = 0.0026998 * kDraws;
  const auto count = std::ranges::count_if(values_of(random_normal({kDraws}, 3)), [](double x) { return x * x > 9; });
  EXPECT_NEAR(static_cast<double>(count), expected, 5 * std::sqrt(expected));
}

}  // namespace
}  // namespace treadle::test

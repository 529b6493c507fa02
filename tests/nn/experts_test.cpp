// The families that use these layers are held against transformers in tests/models.

#include "nn/experts.h"

#include <gtest/gtest.h>

#include <cmath>

#include "core/tensor_data.h"
#include "support/tensors.h"
#include "treadle/error.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

constexpr std::int64_t kExperts = 5;
constexpr std::int64_t kWidth = 96;
constexpr std::int64_t kInner = 32;

SparseFeedForward mixture(DType dtype, Device& device) {
  const auto stack = [&](std::int64_t out, std::int64_t in, std::uint64_t seed) {
    return pack(cast(noise({kExperts, out, in}, seed, device, 0.1), dtype));
  };
  return {{{pack(noise({kExperts, kWidth}, 1, device, 0.1))}, 3},
          {stack(kInner, kWidth, 2), stack(kInner, kWidth, 3), stack(kWidth, kInner, 4)}};
}

void expect_near(const Tensor& actual, const Floats& expected) {
  const Floats values = to_floats(actual);
  ASSERT_EQ(values.size(), expected.size());
  for (std::size_t i = 0; i < values.size(); ++i) EXPECT_NEAR(values[i], expected[i], 1e-6) << i;
}

TEST(Router, ChoosesTheBestFirstAndTheFirstOfEqualOnes) {
  // The softmax of the scores is 0.1, 0.2, 0.5 and 0.2.
  const Projection scores{reshape(log(vector_of({1, 2, 5, 2})), {4, 1})};
  const Tensor x = filled({1, 1}, 1);
  const Routes among_all = Router{scores, 2, false}(x);
  const Routes among_chosen = Router{scores, 2, true}(x);
  EXPECT_EQ(to_floats(among_all.experts), (Floats{2, 1}));
  EXPECT_EQ(to_floats(among_chosen.experts), (Floats{2, 1}));
  expect_near(among_all.shares, {0.5F, 0.2F});
  expect_near(among_chosen.shares, {5.0F / 7, 2.0F / 7});
}

TEST(Experts, GiveATokenTheSameBitsInAnyBatch) {
  // Enough that an expert has more tokens than it takes at once.
  constexpr std::int64_t kTokens = 400;
  for (const DType dtype : {DType::f32, DType::bf16, DType::q8_0, DType::q4_0}) {
    Device& single = open_device("cpu", {.threads = 1});
    const Tensor whole = mixture(dtype, single)(noise({kTokens, kWidth}, 5, single));

    Device& several = open_device("cpu", {.threads = 3});
    const SparseFeedForward layer = mixture(dtype, several);
    const Tensor x = noise({kTokens, kWidth}, 5, several);
    for (const std::int64_t count : {1, 2, 13, 60}) {
      const Tensor part = slice(x, 0, kTokens - count, kTokens);
      EXPECT_TRUE(same_bits(compile(layer, part)(part), slice(whole, 0, kTokens - count, kTokens)))
          << name(dtype) << ", " << count << " tokens";
    }
  }
}

TEST(Experts, OneProgramServesAnyRoutingAndAnyCountOfLiveRows) {
  constexpr std::int64_t kRows = 16;
  const SparseFeedForward layer = mixture(DType::q4_0, cpu());
  Program program = compile([&](const Tensor& x, const Tensor& count) { return layer(with_live_rows(x, count)); },
                            filled({kRows, kWidth}, 0), indices({0}));
  for (const std::int32_t live : {16, 3, 0, 9}) {
    const Tensor x = noise({live, kWidth}, live);
    const Tensor padded = filled({kRows, kWidth}, NAN);
    copy(x, slice(padded, 0, 0, live));
    const Floats all = to_floats(program(padded, indices({live})));
    EXPECT_EQ(Floats(all.begin(), all.begin() + live * kWidth), to_floats(layer(x))) << live;
  }
}

TEST(Experts, DeadRowsChooseNone) {
  const SparseFeedForward layer = mixture(DType::q8_0, cpu());
  const Tensor count = indices({1});
  EXPECT_TRUE(layer.router(with_live_rows(noise({2, kWidth}, 6), count)).experts.data().live_rows);

  // The second row names an expert that there is not.
  const Routes routes{reshape(indices({0, kExperts}), {2, 1}), filled({2, 1}, 1)};
  const Tensor x = noise({2, kWidth}, 6);
  EXPECT_THROW(layer.experts(x, routes), IndexError);
  EXPECT_NO_THROW(layer.experts(x, {with_live_rows(routes.experts, count), routes.shares}));
}

}  // namespace
}  // namespace treadle::test

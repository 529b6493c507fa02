#include <gtest/gtest.h>

#include <limits>
#include <map>
#include <string>

#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/oracle.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

using AlongAxis = Tensor (*)(const Tensor&, int, bool);
using Integers = std::vector<std::int64_t>;

std::map<std::string, AlongAxis> reductions() {
  return {{"sum", sum},       {"mean", mean},          {"max", max}, {"min", min}, {"argmax", argmax},
          {"argmin", argmin}, {"logsumexp", logsumexp}};
}

std::vector<Tensor> both(const Sorted& sorted) { return {sorted.values, sorted.indices}; }

Tensor from_integers(const Integers& values) {
  return from_bytes(std::as_bytes(std::span(values)), {std::ssize(values)}, DType::i64);
}

TEST(Reduce, AgreesWithPyTorch) {
  for (const auto& entry : reductions()) {
    const AlongAxis reduce = entry.second;
    expect_oracle("reduce/" + entry.first + "_middle", [=](Tensors in) { return reduce(in[0], 1, false); });
    expect_oracle("reduce/" + entry.first + "_kept", [=](Tensors in) { return reduce(in[0], -1, true); });
    expect_oracle("reduce/" + entry.first + "_special", [=](Tensors in) { return reduce(in[0], 1, false); });
  }
  expect_oracle("reduce/sum_all", [](Tensors in) { return sum(in[0]); });
  expect_oracle("reduce/mean_all", [](Tensors in) { return mean(in[0]); });
  expect_oracle("reduce/max_all", [](Tensors in) { return max(in[0]); });
  expect_oracle("reduce/min_all", [](Tensors in) { return min(in[0]); });
  expect_oracle("reduce/logsumexp_large", [](Tensors in) { return logsumexp(in[0], 0); });
  expect_oracle("reduce/cumsum", [](Tensors in) { return cumsum(in[0], 1); });
  expect_oracle("reduce/integers", [](Tensors in) {
    return std::vector{sum(in[0], 0), cumsum(in[0], 1), max(in[0], 1), argmin(in[0], 0)};
  });
}

TEST(Reduce, ComposesCountsAndThresholds) {
  expect_oracle("reduce/count_equal", [](Tensors in) { return sum(equal(in[0], in[1])); });
  expect_oracle("reduce/counts_above", [](Tensors in) { return stack({sum(in[0] > -1, 1), sum(in[0] > 0.5, 1)}, 1); });
  expect_oracle("reduce/threshold", [](Tensors in) { return in[0] > 0; });
  expect_oracle("reduce/rows_and_columns",
                [](Tensors in) { return std::vector{sum(in[0], 1), sum(in[0], 0), argmax(in[0], 1)}; });
}

TEST(Reduce, GivesTheSameBitsWithAnyStridesAndThreads) {
  for (const std::string& isa : cpu_instruction_sets()) {
    for (const Shape& shape : {Shape{70, 1}, Shape{70, 11}, Shape{33, 45}, Shape{67, 2100}, Shape{3, 5000}}) {
      const Tensor rows = noise(shape, 1, open_device("cpu", {1, isa}));
      const Tensor shared = to(rows, open_device("cpu", {3, isa}));
      const Tensor columns = contiguous(transpose(shared));
      for (const auto& [name, reduce] : reductions()) {
        SCOPED_TRACE(testing::Message() << name << " of " << to_string(shape) << " on " << isa);
        const Tensor expected = reduce(rows, 1, false);
        EXPECT_TRUE(same_bits(reduce(shared, 1, false), expected));
        EXPECT_TRUE(same_bits(reduce(columns, 0, false), expected));
        EXPECT_TRUE(same_bits(reduce(slice(rows, 0, 2, 3), 1, false), slice(expected, 0, 2, 3)));
      }
      EXPECT_TRUE(same_bits(sum(transpose(columns)), sum(rows)));
    }
  }
}

TEST(Reduce, StaysAccurateAlongALongAxis) {
  // Added one by one in f32, these would be off by 4%.
  constexpr std::int64_t kCount = 1 << 22;
  const Tensor tenths = broadcast_to(filled({1}, 0.1F), {kCount});
  const double total = double{0.1F} * kCount;
  EXPECT_NEAR(to_floats(sum(tenths))[0], total, total * 48 * conformance::kRoundoff);
  EXPECT_EQ(to_floats(slice(cumsum(tenths, 0), 0, kCount - 1, kCount))[0], static_cast<float>(total));
  EXPECT_EQ(to_floats(mean(cast(filled({3000}, 50), DType::f16))), Floats{50});
}

TEST(Reduce, KeepsEveryBitOfWideIntegers) {
  constexpr std::int64_t kLarge = std::int64_t{1} << 60;
  const Tensor x = from_integers({kLarge + 1, kLarge + 2, -kLarge, kLarge});
  EXPECT_TRUE(same_bits(sum(x, 0, true), from_integers({2 * kLarge + 3})));
  EXPECT_TRUE(same_bits(max(x, 0, true), from_integers({kLarge + 2})));
  EXPECT_TRUE(same_bits(cumsum(x, 0), from_integers({kLarge + 1, 2 * kLarge + 3, kLarge + 3, 2 * kLarge + 3})));
  EXPECT_TRUE(same_bits(argsort(x), indices({2, 3, 0, 1})));
  using Limits = std::numeric_limits<std::int64_t>;
  EXPECT_TRUE(same_bits(sum(from_integers({Limits::max(), 1}), 0, true), from_integers({Limits::min()})));
}

TEST(Reduce, TakesRankZeroAndRankEight) {
  EXPECT_TRUE(same_bits(max(filled({}, 3)), filled({}, 3)));
  EXPECT_TRUE(same_bits(sum(filled({2, 1, 2, 3, 2, 1, 2, 2}, 1), 3, true), filled({2, 1, 2, 1, 2, 1, 2, 2}, 3)));
}

TEST(Reduce, RefusesWhatItCannotDo) {
  const Tensor x = counting({2, 32});
  EXPECT_TRUE(throws<ShapeError>([&] { sum(x, 2); }, {"sum", "[2, 32]", "axis 2"}));
  EXPECT_TRUE(throws<ShapeError>([&] { cumsum(x, -3); }, {"cumsum", "axis -3"}));
  EXPECT_TRUE(throws<ShapeError>([] { max(empty({0, 3}), 0); }, {"max", "[0, 3]", "no elements"}));
  EXPECT_TRUE(throws<ShapeError>([] { min(empty({0, 3})); }, {"min", "[0, 3]", "no elements"}));
  EXPECT_TRUE(throws<ShapeError>([] { argmax(broadcast_to(empty({1}), {1LL << 31}), 0); }, {"argmax", "i32"}));
  EXPECT_TRUE(throws<TypeError>([] { mean(indices({1})); }, {"mean", "i32"}));
  EXPECT_TRUE(throws<TypeError>([] { logsumexp(indices({1}), 0); }, {"logsumexp", "i32"}));
  EXPECT_TRUE(throws<TypeError>([&] { sum(quantize(x, DType::q8_0)); }, {"sum", "q8_0"}));
  EXPECT_TRUE(throws<TypeError>([&] { sum(pack(x), 0); }, {"sum", "packed"}));
  EXPECT_TRUE(throws<ValueError>([&] { sum(with_live_rows(x, indices({1})), 0); }, {"sum", "live rows"}));
}

TEST(Sort, AgreesWithPyTorch) {
  expect_oracle("reduce/sort", [](Tensors in) { return both(sort(in[0], 0)); });
  expect_oracle("reduce/sort_descending", [](Tensors in) { return both(sort(in[0], -1, Order::descending)); });
  expect_oracle("reduce/argsort_special", [](Tensors in) { return argsort(in[0]); });
  expect_oracle("reduce/top_k", [](Tensors in) { return both(top_k(in[0], 2, 1)); });
}

TEST(Sort, FindsTheTopOfARowThatOnlyRises) {
  const Sorted top = top_k(counting({150000}), 3);
  EXPECT_EQ(to_floats(top.values), (Floats{149999, 149998, 149997}));
  EXPECT_TRUE(same_bits(top.indices, indices({149999, 149998, 149997})));
}

TEST(Sort, RefusesWhatItCannotDo) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(throws<ShapeError>([&] { top_k(x, 3, 0); }, {"top_k", "[2, 3]", "3 elements"}));
  EXPECT_TRUE(throws<ShapeError>([&] { top_k(x, -1); }, {"top_k", "-1 elements"}));
  EXPECT_TRUE(throws<ShapeError>([&] { argsort(x, 2); }, {"argsort", "axis 2"}));
  EXPECT_TRUE(throws<ShapeError>([] { sort(broadcast_to(empty({1}), {1LL << 31})); }, {"sort", "i32"}));
}

}  // namespace
}  // namespace treadle::test

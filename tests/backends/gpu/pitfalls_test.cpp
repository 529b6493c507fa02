// Inputs that other engines' device back ends got wrong, on the strict driver.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "backends/gpu/strict_device.h"
#include "compile/launches.h"
#include "core/tensor_data.h"
#include "ops/slot_recurrence.h"
#include "support/errors.h"
#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

using X = const Tensor&;
using Function = std::function<Tensor(X)>;

class Pitfalls : public NeedsOpenCl {
 protected:
  void SetUp() override {
    NeedsOpenCl::SetUp();
    if (!IsSkipped()) strict_.emplace(StrictOptions{.has_virtual_memory = true});
  }

  Device& device() const { return **strict_; }
  const StrictState& state() const { return strict_->state(); }

  /// The result of a replay of a capture.
  Tensor replayed(const Function& function, X x) const {
    const std::int64_t replays = state().calls.replays;
    Tensor result = compile(function, x)(x);
    EXPECT_EQ(state().calls.replays, replays + 1);
    return result;
  }

  /// Functions that give different results, so that one's plan or kernel cannot pass for another's.
  void expect_each_its_own(const std::vector<Function>& functions, X x) const {
    std::vector<Floats> results;
    for (const Function& function : functions) {
      SCOPED_TRACE(results.size());
      const Floats result = to_floats(replayed(function, x));
      const Floats expected = to_floats(function(to(x, reference())));
      ASSERT_EQ(result.size(), expected.size());
      for (std::size_t i = 0; i < result.size(); ++i) EXPECT_NEAR(result[i], expected[i], 1e-5) << i;
      EXPECT_EQ(std::ranges::count(results, result), 0);
      results.push_back(result);
    }
  }

 private:
  std::optional<StrictDevice> strict_;
};

TEST_F(Pitfalls, BadShapesAndTooMuchMemoryAreTypedErrorsAndTheNextCallWorks) {
  const Tensor x = counting({2, 3}, device());
  EXPECT_TRUE(throws<ShapeError>([&] { matmul(x, counting({4, 5}, device())); }, {"[2, 3]", "[4, 5]"}));
  EXPECT_TRUE(throws<MemoryError>([&] { empty({1 << 30}, DType::f32, device()); }, {"strict:0", "4.3 GB"}));
  EXPECT_EQ(to_floats(x + x), (Floats{0, 2, 4, 6, 8, 10}));
}

TEST_F(Pitfalls, ABadIndexIsAnIndexErrorAndTheNextCallWorks) {
  const Tensor table = counting({3, 1}, device());
  const auto look_up = [&](X rows) { return take_rows(table + table, rows); };
  Program program = compile(look_up, indices({0}, device()));
  for (const int bad : {3, -1, 1 << 30}) {
    const Tensor rows = indices({bad}, device());
    EXPECT_TRUE(throws<IndexError>([&] { look_up(rows); }, {"take_rows", std::to_string(bad)}));
    EXPECT_TRUE(throws<IndexError>([&] { program(rows); }, {"take_rows", std::to_string(bad)}));
    EXPECT_EQ(to_floats(look_up(indices({2}, device()))), Floats{4});
    EXPECT_EQ(to_floats(program(indices({2}, device()))), Floats{4});
  }
}

TEST_F(Pitfalls, ABadSlotIsAnIndexErrorAndLeavesTheStateAlone) {
  const Tensor state = filled({2, 1, 1}, 5, device());
  const Tensor one = filled({1, 1}, 1, device());
  for (const int bad : {2, -1, 1 << 30}) {
    const TokenSlots places{indices({7}, device()), indices({bad}, device())};
    EXPECT_TRUE(throws<IndexError>([&] { slot_conv(state, one, filled({2, 1}, 1, device()), places); },
                                   {"slot_conv", std::to_string(bad)}));
    EXPECT_TRUE(throws<IndexError>([&] { slot_selective_scan(state, one, one, one, one, one, places); },
                                   {"slot_scan", std::to_string(bad)}));
  }
  EXPECT_EQ(to_floats(state), (Floats{5, 5}));
}

TEST_F(Pitfalls, AViewIsSummedAndRolledAsItsCopyIs) {
  const Tensor x = counting({6, 10}, device());
  for (const Tensor& view : {transpose(x), slice(x, 1, 1, 10, 3)}) {
    const Tensor copied = contiguous(to(view, reference()));
    EXPECT_EQ(to_floats(sum(view)), to_floats(sum(copied)));
    EXPECT_EQ(to_floats(sum(view, 1)), to_floats(sum(copied, 1)));
    EXPECT_EQ(to_floats(roll(view, 1, 1)), to_floats(roll(copied, 1, 1)));
  }
}

// Not on the strict driver, which would touch all of the memory.
TEST_F(Pitfalls, AViewReachesPastTwoGibibytes) {
  Device& real = open_device("opencl:0");
  Tensor huge;
  try {
    huge = empty({2049, 1 << 20}, DType::i8, real);
  } catch (const MemoryError& error) {
    GTEST_SKIP() << error.what();
  }
  const Tensor corners = slice(slice(huge, 0, 0, 2049, 2048), 1, 0, 3);
  copy(counting({2, 3}, real), corners);
  EXPECT_EQ(to_floats(contiguous(transpose(corners))), (Floats{0, 3, 1, 4, 2, 5}));
  std::byte last{};
  real.download({huge.data().buffer.get(), (std::int64_t{1} << 31) + 2}, {&last, 1});
  EXPECT_EQ(last, std::byte{5});
}

TEST_F(Pitfalls, AViewOfAnIntermediateKeepsItsStorageAsAResult) {
  const auto function = [](Tensors in) {
    const Tensor early = in[0] + in[0];
    const Tensor later = early * early + transpose(early);
    return std::vector{slice(early, 0, 1, 3), later * later};
  };
  const std::array inputs = {counting({3, 3}, device())};
  const std::vector<Tensor> results = Program(function, inputs).run(inputs);
  EXPECT_TRUE(std::ranges::equal(results, function(std::array{counting({3, 3}, reference())}), same_bits));
}

TEST_F(Pitfalls, AnotherAttributeOrViewIsAnotherPlan) {
  const auto table = [](X x, const std::vector<double>& frequencies, float magnitude = 1) {
    return rope_table(indices({3, 9}, x.device()), frequencies, magnitude);
  };
  expect_each_its_own(
      {[](X x) { return x + x; }, [](X x) { return x * x; }, relu, silu, [](X x) { return rms_norm(x, 1e-5F); },
       [](X x) { return rms_norm(x, 1e-2F); }, [](X x) { return layer_norm(x, 1e-2F); },
       [](X x) { return rms_norm(reshape(x, {4, 8}), 1e-5F); },
       [](X x) { return rms_norm(transpose(reshape(x, {4, 8})), 1e-5F); },
       [&](X x) { return rope(x, table(x, {0.5, 0.25})); }, [&](X x) { return rope(x, table(x, {0.5, 0.125})); },
       [&](X x) { return rope(x, table(x, {0.5, 0.25}, 2)); },
       [&](X x) { return rope(x, table(x, {0.5, 0.25}), RopePairing::interleaved); }},
      noise({2, 4, 4}, 1, device()));
}

TEST_F(Pitfalls, RopeIsFirstUsedInsideACapture) {
  const Tensor table = replayed([](X positions) { return rope_table(positions, {0.5}); }, indices({3}, device()));
  EXPECT_EQ(state().calls.launches, 0);
  const Floats values = to_floats(table);
  EXPECT_NEAR(values.at(0), std::cos(1.5), 1e-6);
  EXPECT_NEAR(values.at(1), std::sin(1.5), 1e-6);
}

TEST_F(Pitfalls, AFusedNormEqualsTheUnfusedGraph) {
  const Tensor x = noise({3, 32}, 1, device(), 1e-3);
  const Tensor gain = noise({32}, 2, device());
  const Tensor shift = noise({1}, 3, device());
  const Function swapped = [&](X in) { return shift + gain * rms_norm(in, 1e-6F); };
  const Function read_twice = [&](X in) {
    const Tensor normed = rms_norm(in, 1e-6F);
    return normed * gain - normed;
  };
  EXPECT_EQ(launches_of(compile(swapped, x)).front(), "affine_norm");
  for (const Function& function : {swapped, read_twice}) EXPECT_TRUE(same_bits(replayed(function, x), function(x)));
}

TEST_F(Pitfalls, TheSumOfAnF16ProductIsKeptInF32) {
  const Tensor fifties = cast(filled({1, 128}, 50, device()), DType::f16);
  EXPECT_EQ(to_floats(linear(cast(fifties, DType::f32), fifties)), Floats{320000});
  // The result fits f16, but the sum of either half does not.
  Floats signs(128, 50);
  std::fill(signs.begin() + 65, signs.end(), -50);
  EXPECT_EQ(to_floats(linear(fifties, cast(from_values(signs, {1, 128}, device()), DType::f16))), Floats{5000});
}

TEST_F(Pitfalls, AFullyMaskedRowOfAttentionIsZero) {
  const Tensor x = noise({1, 2, 1, 8}, 1, device());
  const Tensor mask = cast(filled({1, 2}, 0, device()), DType::i8);
  EXPECT_EQ(to_floats(attention(x, x, x, {.key_mask = mask})), Floats(16, 0));
}

}  // namespace
}  // namespace treadle::test

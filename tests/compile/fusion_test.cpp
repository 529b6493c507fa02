// Which launches a pattern becomes. The harness checks the values of the same patterns on many more operands.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

class Fusion : public testing::Test {
 protected:
  /// The ops that `function` compiles to, such as "norm binary", having checked its results against the eager ones.
  std::string launches(const std::function<std::vector<Tensor>(const Tensor&)>& function, bool fuse = true) const {
    const auto fresh_input = [] { return std::array{noise({3, 32}, 1, cpu(), 1e-3)}; };
    Program program([&](Tensors in) { return function(in[0]); }, fresh_input(), {.fuse = fuse});
    EXPECT_TRUE(std::ranges::equal(program.run(fresh_input()), function(fresh_input()[0]), same_bits));

    std::istringstream lines(program.describe());
    std::string ops;
    for (std::string line; std::getline(lines, line);) ops += (ops.empty() ? "" : " ") + line.substr(0, line.find('('));
    return ops;
  }

  std::string launches(const std::function<Tensor(const Tensor&)>& function, bool fuse = true) const {
    return launches([&](const Tensor& x) { return std::vector{function(x)}; }, fuse);
  }

  const Tensor gain = noise({32}, 2);
  const Tensor shift = noise({32}, 3);
  const Tensor w = pack(quantize(noise({32, 32}, 4), DType::q8_0));
  const Tensor v = pack(quantize(noise({32, 32}, 5), DType::q4_0));
};

using X = const Tensor&;

TEST_F(Fusion, JoinsANormWithItsGainAndShiftInEitherOrder) {
  EXPECT_EQ(launches([&](X x) { return layer_norm(x, 1e-6F) * gain + shift; }), "affine_norm");
  EXPECT_EQ(launches([&](X x) { return shift + gain * rms_norm(x, 1e-6F); }), "affine_norm");
  EXPECT_EQ(launches([&](X x) { return rms_norm(x, 1e-6F) * gain + shift; }, false), "norm binary binary");
}

TEST_F(Fusion, KeepsTheOrderOfTheStages) {
  EXPECT_EQ(launches([&](X x) { return (rms_norm(x, 1e-6F) + shift) * gain; }), "affine_norm binary");
  EXPECT_EQ(launches([&](X x) { return (linear(x, w) + shift) * gain; }), "fused_linear binary");
  EXPECT_EQ(launches([&](X x) { return silu(linear(x, w) + x); }), "fused_linear activate");
  EXPECT_EQ(launches([&](X x) { return linear(x, w) - shift; }), "linear binary");
}

TEST_F(Fusion, LeavesAValueThatSomethingElseNeeds) {
  EXPECT_EQ(launches([&](X x) {
              const Tensor normed = rms_norm(x, 1e-6F);
              return normed * gain - normed;
            }),
            "norm binary binary");
  EXPECT_EQ(launches([&](X x) {
              const Tensor product = linear(x, w);
              return std::vector{product + shift, product};
            }),
            "linear binary");
  EXPECT_EQ(launches([&](X x) { return slice(rms_norm(x, 1e-6F), 0, 1, 3) * gain; }), "norm binary");
}

TEST_F(Fusion, LeavesNarrowFloatsWhichRoundBetweenOps) {
  const Tensor narrow_gain = cast(gain, DType::f16);
  EXPECT_EQ(launches([&](X x) { return rms_norm(cast(x, DType::f16), 1e-6F) * narrow_gain; }), "copy norm binary");
}

TEST_F(Fusion, MakesAFeedForwardBlockTwoLaunches) {
  EXPECT_EQ(launches([&](X x) {
              const Tensor normed = rms_norm(x, 1e-6F) * gain;
              return x + linear(silu(linear(normed, w)) * linear(normed, v), w);
            }),
            "fused_linear fused_linear");
}

TEST_F(Fusion, MakesProjectionsOfOneNormOneLaunch) {
  EXPECT_EQ(launches([&](X x) {
              const Tensor normed = layer_norm(x, 1e-6F) * gain + shift;
              return std::vector{linear(normed, w) + shift, linear(normed, v), linear(normed, w) * gain};
            }),
            "fused_linear");
}

TEST_F(Fusion, DoesNotJoinSiblingsOfWhichOneNeedsTheOther) {
  EXPECT_EQ(launches([&](X x) {
              const Tensor first = linear(x, w);
              return std::vector{first, linear(x, v) + first};
            }),
            "linear fused_linear");
}

TEST_F(Fusion, MovesNoReadPastAWrite) {
  EXPECT_EQ(launches([&](X x) {
              const Tensor normed = rms_norm(x, 1e-6F);
              copy(shift, x);
              return normed * gain;
            }),
            "norm copy binary");
  EXPECT_EQ(launches([&](X x) {
              const Tensor before = linear(x, w);
              copy(shift, x);
              return std::vector{before, linear(x, v)};
            }),
            "linear copy linear");
}

}  // namespace
}  // namespace treadle::test

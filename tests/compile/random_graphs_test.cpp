#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "compile/launches.h"
#include "compile/random_graph.h"
#include "conformance/guarded_device.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

/// By op, how many launches of it fusion made.
using Fusions = std::map<std::string, int>;

/// Results that were all NaN would agree whatever was wrong.
bool is_finite(const Tensor& x) {
  return std::ranges::all_of(conformance::values_of(x), [](double value) { return std::isfinite(value); });
}

Fusions expect_compiled_equal_to_eager(Device& device, int graphs, bool differentiated) {
  const auto weight = [&](DType dtype) {
    return cast(noise({kSide, kSide}, 1 + block_bytes(dtype), device, 0.15), dtype);
  };
  const std::array weights = {weight(DType::f32), pack(weight(DType::f16)), weight(DType::q4_0),
                              pack(weight(DType::q8_0))};
  const auto inputs = [&](int seed) {
    return std::array{noise({kSide, kSide}, seed, device), noise({kSide, kSide}, ~seed, device)};
  };
  const auto arena = make_arena();
  Fusions fusions;
  for (int seed = 0; seed < graphs; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const auto function = [&](Tensors in) { return random_graph(seed, in, weights, differentiated); };
    std::array programs = {Program(function, inputs(0), {false, arena}), Program(function, inputs(0), {true, arena})};
    for (const std::string& op : launches_of(programs[0])) --fusions[op];
    for (const std::string& op : launches_of(programs[1])) ++fusions[op];
    for (const int data : {1, 2}) {
      const std::array eager_inputs = inputs(data);
      const std::vector<Tensor> expected = function(eager_inputs);
      EXPECT_TRUE(std::ranges::all_of(expected, is_finite));
      for (Program& program : programs) {
        const std::array replay_inputs = inputs(data);
        EXPECT_TRUE(std::ranges::equal(program.run(replay_inputs), expected, same_bits) &&
                    std::ranges::equal(replay_inputs, eager_inputs, same_bits))
            << program.describe();
      }
    }
  }
  return fusions;
}

TEST(RandomGraphs, GiveTheEagerBitsOnTheCpu) {
  Fusions fusions = expect_compiled_equal_to_eager(cpu(), 400, false);
  for (const char* op : {"affine_norm", "fused_linear", "gated", "rope_write_cache", "soft_cap"}) {
    EXPECT_GE(fusions[op], 20) << op;
  }
}

TEST(RandomGraphs, GiveTheEagerGradientsOnTheCpu) {
  Fusions fusions = expect_compiled_equal_to_eager(cpu(), 200, true);
  for (const char* op : {"affine_norm", "fused_linear"}) EXPECT_GE(fusions[op], 5) << op;
}

TEST(RandomGraphs, WriteNothingButTheirResults) {
  conformance::GuardedDevice guarded(cpu());
  expect_compiled_equal_to_eager(guarded, 60, false);
  expect_compiled_equal_to_eager(guarded, 20, true);
}

TEST(RandomGraphs, GiveTheEagerBitsOnTheReferenceWhichRefusesMostFusions) {
  EXPECT_EQ(expect_compiled_equal_to_eager(reference(), 60, false)["fused_linear"], 0);
  expect_compiled_equal_to_eager(reference(), 20, true);
}

}  // namespace
}  // namespace treadle::test

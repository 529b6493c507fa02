// The figures of `perf`. Tests share their machine, so they hold times only against what cannot be beaten.

#include "conformance/speed.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "conformance/timing.h"
#include "support/tensors.h"

namespace treadle::conformance {
namespace {

using test::Tensors;

constexpr double kBriefly = 0.005;

Case timed(Draw draw, const TensorFunction& function, double flops = 0) {
  Cases cases;
  add_timed(cases, "timed", "", std::move(draw), function, flops);
  return cases[0];
}

Operands matrix_and_row(Random& random) {
  return {floats(random, {64, 32}), viewed(floats(random, {64, 32}), View::broadcast)};
}

std::vector<Tensor> add_both(Tensors in) { return {in[0] + in[1]}; }

TEST(Timing, LeavesOutTheFirstCallAndSortsFiveSamplesOrMore) {
  int calls = 0;
  const auto call = [&] { std::this_thread::sleep_for(std::chrono::milliseconds(++calls == 1 ? 500 : 2)); };
  const std::vector<double> samples = time_calls(cpu(), call, 0);
  ASSERT_EQ(samples.size(), 5);
  EXPECT_EQ(calls, 6);
  EXPECT_TRUE(std::ranges::is_sorted(samples));
  EXPECT_GE(samples.front(), 0.002);
}

TEST(Speed, CountsEachDistinctElementOnce) {
  Stopwatch stopwatch(reference(), {.seconds = kBriefly});
  const Speed speed = stopwatch.time(timed(matrix_and_row, add_both, 2048), 1);
  EXPECT_DOUBLE_EQ(speed.bytes_per_second * speed.seconds, 4 * (2048 + 32 + 2048));
  EXPECT_DOUBLE_EQ(speed.flops_per_second * speed.seconds, 2048);

  const Speed in_place =
      stopwatch.time(timed(matrix_and_row, [](Tensors in) { return as_list(copy(in[1], in[0])); }), 1);
  EXPECT_DOUBLE_EQ(in_place.bytes_per_second * in_place.seconds, 4 * (2048 + 32));
}

TEST(Speed, AReplayTracesTheFunctionOnceAndEagerCallsItEachTime) {
  for (const bool eager : {false, true}) {
    int calls = 0;
    const TensorFunction counted = [&](Tensors in) { return ++calls, add_both(in); };
    Stopwatch(reference(), {eager, kBriefly}).time(timed(matrix_and_row, counted), 1);
    EXPECT_EQ(calls > 1, eager);
  }
}

TEST(Speed, TheBoundIsTheResourceThatRunsOutFirst) {
  Stopwatch stopwatch(cpu(), {.seconds = kBriefly});
  const auto product = [](DType weight) {
    const auto draw = [=](Random& random) -> Operands {
      return {floats(random, {4, 64}), floats(random, {16, 64}, weight)};
    };
    return timed(draw, [](Tensors in) { return as_list(linear(in[0], in[1])); }, 1e15);
  };
  const Speed moving = stopwatch.time(timed(matrix_and_row, add_both), 1);
  EXPECT_EQ(moving.bound, "memory");
  EXPECT_GT(moving.ceiling_share, 0);
  EXPECT_EQ(stopwatch.time(product(DType::f16), 1).bound, "f32");
  EXPECT_EQ(stopwatch.time(product(DType::q8_0), 1).bound, "int8");
  EXPECT_EQ(stopwatch.time(product(DType::q4_0), 1).bound, "int4");
}

TEST(Speed, ADeviceWithoutThePeakOpHasNoShare) {
  EXPECT_EQ(Stopwatch(reference(), {.seconds = kBriefly}).time(timed(matrix_and_row, add_both), 1).bound, "");
}

// A loop that the compiler had dropped would seem to beat any core, which does at most 512 of these in a cycle.
TEST(Ceilings, AreWithinWhatACoreCanDo) {
  for (const std::string& isa : cpu_instruction_sets()) {
    Ceilings ceilings(open_device("cpu", {1, isa}), 0);
    EXPECT_LT(ceilings.bytes_per_second(1 << 20), 2e12) << isa;
    for (const ops::Resource kind : {ops::Resource::f32_macs, ops::Resource::int8_macs, ops::Resource::int4_macs}) {
      EXPECT_LT(ceilings.macs_per_second(kind), 4e12) << isa;
    }
  }
}

}  // namespace
}  // namespace treadle::conformance

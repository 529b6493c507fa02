// Ops that a device refuses run on the CPU.

#include "compile/placement.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "compile/eager_fallback.h"
#include "compile/launches.h"
#include "compile/random_graph.h"
#include "core/tensor_data.h"
#include "support/errors.h"
#include "support/partial_device.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

using Names = std::vector<std::string>;
using X = const Tensor&;

TEST(Placement, RunsARefusedOpOnTheCpuAndSaysWhy) {
  PartialDevice device({"activate"});
  const auto function = [](X x) { return relu(x + x) + x; };
  const Tensor x = vector_of({-1, 2}, device);
  Program program = compile(function, x);
  EXPECT_EQ(to_floats(program(x)), (Floats{-1, 6}));
  EXPECT_EQ(&program(x).device(), &device);
  EXPECT_EQ(program.describe(),
            "binary(f32[2], f32[2]) -> f32[2] on partial\n"
            "to(f32[2]) -> f32[2] from partial to cpu\n"
            "activate(f32[2]) -> f32[2] on cpu, since partial cannot run it: it was told not to\n"
            "to(f32[2]) -> f32[2] from cpu to partial\n"
            "binary(f32[2], f32[2]) -> f32[2] on partial\n");
}

TEST(Placement, IsDrawnForGraphviz) {
  PartialDevice device({"activate"}, cpu(), "a\"b");
  EXPECT_EQ(compile(relu, empty({2}, DType::f32, device)).graphviz(), R"(digraph plan {
  node [shape=box, style=filled];
  s0 [label="to f32[2]\nfrom a\"b to cpu", fillcolor=lightblue, shape=ellipse];
  s1 [label="activate f32[2]\non cpu, since a\"b cannot run it: it was told not to", fillcolor=lightblue, color=red, penwidth=2];
  s0 -> s1;
  s2 [label="to f32[2]\nfrom cpu to a\"b", fillcolor=palegreen, shape=ellipse];
  s1 -> s2;
}
)");
}

TEST(Placement, IsNotDoneEagerlyOrWithoutAFallback) {
  PartialDevice device({"activate"});
  const std::array inputs = {counting({2}, device)};
  const auto function = [](Tensors in) { return std::vector{relu(in[0])}; };
  const Program placed(function, inputs);
  EXPECT_TRUE(throws<UnsupportedError>([&] { relu(inputs[0]); }, {"partial", "activate", "told not to"}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { Program(function, inputs, {.fallback = nullptr}); }, {"told not to"}));
}

TEST(Placement, FusesOnBothSidesAndKeepsValuesWhereTheyAreNextRead) {
  PartialDevice device({"linear", "fused_linear", "activate"});
  const auto function = [](X x, X gain, X weight) {
    return linear(reshape(silu(linear(rms_norm(x, 1e-5F) * gain, weight)), {2, 32}), slice(weight, 0, 0, 4));
  };
  const std::array host = {noise({2, 32}, 1), noise({32}, 2), noise({32, 32}, 3)};
  const std::array there = {to(host[0], device), to(host[1], device), to(host[2], device)};
  Program program = compile(function, there[0], there[1], there[2]);
  EXPECT_EQ(launches_of(program), (Names{"affine_norm", "to", "to", "fused_linear", "linear", "to"}));
  EXPECT_TRUE(same_bits(program.run(there)[0], function(host[0], host[1], host[2])));
}

TEST(Placement, MovesAPackedWeightOnceForAllProgramsAndRepacksIt) {
  // The reference does not pack as the CPU does.
  PartialDevice device({"linear"}, reference());
  const Tensor plain = quantize(noise({37, 64}, 1), DType::q4_0);
  const Tensor weight = pack(to(plain, device));
  const auto function = [&](X x) { return linear(x, weight); };
  const Tensor x = noise({3, 64}, 2);

  Program first = compile(function, to(x, device));
  EXPECT_EQ(device.downloaded_bytes, 37 * 2 * 18);
  const Program second = compile(function, empty({5, 64}, DType::f32, device));
  const Tensor y = first(to(x, device));
  EXPECT_EQ(device.downloaded_bytes, 37 * 2 * 18 + 3 * 64 * 4);
  EXPECT_TRUE(same_bits(y, linear(x, plain)));
}

TEST(Placement, MovesAReadOnlyVectorOnce) {
  PartialDevice device({"binary"});
  const Tensor gain = as_constant(vector_of({2, 3, 4}, device));
  const Tensor x = vector_of({5, 7}, device);
  Program program = compile([&](X y) { return y * slice(gain, 0, 1, 3); }, x);
  EXPECT_EQ(launches_of(program), (Names{"to", "binary", "to"}));
  EXPECT_EQ(to_floats(program(x)), (Floats{15, 28}));
}

TEST(Placement, RunsAnEagerOpOnTheFallbackOnlyWhileAsked) {
  PartialDevice device({"activate"});
  const Tensor x = vector_of({-1, 2}, device);
  {
    const EagerFallback fallback(cpu());
    EXPECT_EQ(to_floats(relu(x) + x), (Floats{-1, 4}));
  }
  EXPECT_TRUE(throws<UnsupportedError>([&] { relu(x); }, {"told not to"}));
}

TEST(Placement, SeesLaterWritesAndCopiesItsOwnBack) {
  PartialDevice device({"copy"});
  const Tensor state = counting({2, 2}, device);
  Program program =
      compile([&](X x) { return copy(x, select(state, 1, 0)), state + state; }, vector_of({0, 0}, device));
  EXPECT_EQ(to_floats(program(vector_of({7, 8}, device))), (Floats{14, 2, 16, 6}));
  EXPECT_EQ(to_floats(state), (Floats{7, 1, 8, 3}));
  write_bytes(state, to_bytes(filled({4}, 5)));
  EXPECT_EQ(to_floats(program(vector_of({1, 2}, device))), (Floats{2, 10, 4, 10}));
}

TEST(Placement, KeepsDeadRowsDeadAndReportsABadIndex) {
  PartialDevice device({"take_rows"});
  const Tensor table = counting({3, 1}, device);
  const Tensor count = indices({1}, device);
  const Tensor rows = with_live_rows(indices({2, -1}, device), count);
  Program program = compile([&](X some) { return take_rows(table, some); }, rows);
  EXPECT_EQ(to_floats(program(rows))[0], 2);
  copy(indices({2}, device), count);
  EXPECT_TRUE(throws<IndexError>([&] { program(rows); }, {"-1"}));
}

TEST(Placement, GivesRandomGraphsTheBitsOfTheCpuWhateverIsRefused) {
  const auto weights_on = [](Device& device) {
    const auto weight = [&](DType dtype) {
      return to(cast(noise({kSide, kSide}, 1 + block_bytes(dtype), cpu(), 0.15), dtype), device);
    };
    return std::array{weight(DType::f32), pack(weight(DType::f16)), weight(DType::q4_0), pack(weight(DType::q8_0))};
  };
  const auto inputs_on = [](Device& device, int seed) {
    return std::array{noise({kSide, kSide}, seed, device), noise({kSide, kSide}, ~seed, device)};
  };
  const std::array host_weights = weights_on(cpu());
  std::mt19937 random(1);
  std::int64_t transfers = 0;
  for (int seed = 0; seed < 150; ++seed) {
    const bool differentiated = seed % 3 == 0;
    const auto on_host = [&](Tensors in) { return random_graph(seed, in, host_weights, differentiated); };
    PartialDevice::Ops refused;
    for (const bool fuse : {false, true}) {
      for (const std::string& op : launches_of(Program(on_host, inputs_on(cpu(), 0), {.fuse = fuse}))) {
        // Packed weights cannot leave a device that has no copy.
        if (op != "copy" && random() % 5 == 0) refused.insert(op);
      }
    }
    PartialDevice device(refused);
    const std::array weights = weights_on(device);
    Program program([&](Tensors in) { return random_graph(seed, in, weights, differentiated); }, inputs_on(device, 0));
    transfers += std::ranges::count(launches_of(program), "to");
    for (const int data : {1, 2, 3}) {
      const std::array host_inputs = inputs_on(cpu(), data);
      const std::array inputs = inputs_on(device, data);
      ASSERT_TRUE(std::ranges::equal(program.run(inputs), on_host(host_inputs), same_bits) &&
                  std::ranges::equal(inputs, host_inputs, same_bits))
          << "seed " << seed << "\n"
          << program.describe();
    }
  }
  EXPECT_GT(transfers, 1000);
}

}  // namespace
}  // namespace treadle::test

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "conformance/guarded_device.h"
#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

using conformance::Random;

constexpr std::int64_t kSide = 32;

/// Builds the graph that a seed stands for, over square matrices, with views, shared values, writes in place and
/// patterns that fuse. Every choice is a statement of its own, so that the order of evaluation cannot matter.
class RandomGraph {
 public:
  RandomGraph(std::uint64_t seed, Tensors inputs, Tensors weights)
      : random_(seed), values_(inputs.begin(), inputs.end()), weights_(weights) {}

  std::vector<Tensor> results() {
    for (std::int64_t steps = random_.integer(3, 24); steps > 0; --steps) values_.push_back(step());
    std::vector<Tensor> results = {values_.back()};
    while (random_.one_in(2)) results.push_back(any());
    return results;
  }

 private:
  const Tensor& pick(Tensors tensors) { return tensors[random_.integer(0, std::ssize(tensors) - 1)]; }
  Tensor any() { return pick(values_); }
  Tensor row() { return slice(any(), 0, 3, 4); }
  Activation activation() { return static_cast<Activation>(random_.integer(0, 3)); }

  Tensor step() {
    const Tensor x = random_.one_in(4) ? any() : values_.back();
    const Tensor other = random_.one_in(2) ? row() : any();
    const bool heads = random_.one_in(2);
    switch (random_.integer(0, 12)) {
      case 0:
      case 1:
        return heads ? x + other : other + x;
      case 2:
        return heads ? x * relu(layer_norm(other, 1)) : x - other;
      case 3: {
        const Tensor gain = rms_norm(other, 1);
        return (heads ? rms_norm(x, 1e-5F) : layer_norm(x, 1e-5F)) * gain;
      }
      case 4:
        return activate(x, activation());
      case 5:
      case 6:
        return linear(x, pick(weights_));
      case 7: {
        const Tensor gate = linear(x, pick(weights_));
        const Tensor up = linear(heads ? x : any(), pick(weights_));
        return activate(gate, activation()) * up;
      }
      case 8:
        return heads ? transpose(x) : reshape(permute(reshape(x, {4, 8, kSide}), {1, 0, 2}), {kSide, kSide});
      case 9:
        return heads ? cast(cast(x, DType::bf16), DType::f32) : linear(x, rms_norm(any(), 1));
      case 10: {
        const Tensor target = any();
        copy(slice(x, 0, 0, 16), slice(target, 0, heads ? 0 : 1, kSide, 2));
        return heads ? x : target;
      }
      default:
        return heads ? rms_norm(x, 1e-5F) : layer_norm(x, 1e-5F);
    }
  }

  Random random_;
  std::vector<Tensor> values_;
  Tensors weights_;
};

/// Returns the number of graphs in which something fused.
int expect_compiled_equal_to_eager(Device& device, int graphs) {
  const auto weight = [&](DType dtype) {
    return cast(noise({kSide, kSide}, 1 + block_bytes(dtype), device, 0.15), dtype);
  };
  const std::array weights = {weight(DType::f32), pack(weight(DType::f16)), weight(DType::q4_0),
                              pack(weight(DType::q8_0))};
  const auto inputs = [&](int seed) {
    return std::array{noise({kSide, kSide}, seed, device), noise({kSide, kSide}, ~seed, device)};
  };
  const auto arena = make_arena();
  int fused = 0;
  for (int seed = 0; seed < graphs; ++seed) {
    const auto function = [&](Tensors in) { return RandomGraph(seed, in, weights).results(); };
    std::array programs = {Program(function, inputs(0), {false, arena}), Program(function, inputs(0), {true, arena})};
    fused += programs[0].describe() != programs[1].describe() ? 1 : 0;
    for (const int data : {1, 2}) {
      const std::array eager_inputs = inputs(data);
      const std::vector<Tensor> expected = function(eager_inputs);
      for (Program& program : programs) {
        const std::array replay_inputs = inputs(data);
        EXPECT_TRUE(std::ranges::equal(program.run(replay_inputs), expected, same_bits) &&
                    std::ranges::equal(replay_inputs, eager_inputs, same_bits))
            << "seed " << seed << ":\n"
            << program.describe();
      }
    }
  }
  return fused;
}

TEST(RandomGraphs, GiveTheEagerBitsOnTheCpu) { EXPECT_GT(expect_compiled_equal_to_eager(cpu(), 400), 200); }

TEST(RandomGraphs, WriteNothingButTheirResults) {
  conformance::GuardedDevice guarded(cpu());
  expect_compiled_equal_to_eager(guarded, 60);
}

TEST(RandomGraphs, GiveTheEagerBitsOnTheReferenceWhichRefusesMostFusions) {
  expect_compiled_equal_to_eager(reference(), 60);
}

}  // namespace
}  // namespace treadle::test

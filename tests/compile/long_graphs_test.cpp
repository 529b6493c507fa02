// A training step has thousands of nodes and operands, so no work may grow with the square of either.

#include <gtest/gtest.h>

#include <algorithm>

#include "compile/memory_plan.h"
#include "support/growth.h"
#include "support/tensors.h"
#include "treadle/autograd.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

std::vector<Tensor> parameters(int count, const Shape& shape) {
  std::vector<Tensor> all;
  for (int i = 0; i < count; ++i) all.push_back(filled(shape, 0.25F));
  return all;
}

TEST(LongGraphs, ATrainingStepCompilesInNearLinearTime) {
  expect_near_linear(50, [](int layers, int attempt) {
    const std::vector<Tensor> weights = parameters(layers + attempt, {4, 4});
    compile(
        [&](Tensor x) {
          Tape tape(weights);
          for (const Tensor& weight : weights) x = x + silu(linear(rms_norm(x, 1e-5F), weight));
          const Tensor loss = mean(x);
          const std::vector<Tensor> gradients = tape.gradients(loss);
          for (std::size_t i = 0; i < weights.size(); ++i) copy(weights[i] - gradients[i] * 0.1, weights[i]);
          return loss;
        },
        weights[0]);
  });
}

TEST(LongGraphs, ManyOperandsAreCheckedInNearLinearTime) {
  expect_near_linear(400, [](int count, int attempt) {
    const std::vector<Tensor> inputs = parameters(count + attempt, {1});
    const std::vector<Tensor> captured = parameters(count + attempt, {1});
    const auto function = [&](Tensors in) {
      std::vector<Tensor> results;
      for (std::size_t i = 0; i < in.size(); ++i) results.push_back(copy(in[i], captured[i]));
      return results;
    };
    Program(function, inputs).run(inputs);
  });
}

TEST(LongGraphs, MemoryWithManyUselessGapsIsPlannedInNearLinearTime) {
  expect_near_linear(2000, [](int count, int /*attempt*/) {
    std::vector<Lifetime> lifetimes;
    for (int i = 0; i < count; ++i) lifetimes.push_back({64, 0, i % 2 == 0 ? 0U : 1U});
    lifetimes.insert(lifetimes.end(), count, {128, 1, 1});
    plan_memory(lifetimes);
  });
}

}  // namespace
}  // namespace treadle::test

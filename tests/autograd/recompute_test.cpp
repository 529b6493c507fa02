#include "autograd/recompute.h"

#include <gtest/gtest.h>

#include "compile/plan.h"
#include "compile/trace.h"
#include "support/tensors.h"
#include "treadle/autograd.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

using Layer = std::function<Tensor(const Tensor& x, const Tensor& weight)>;

constexpr int kLayers = 24;

/// From an input and a weight to their gradients.
TensorFunction gradients_of(const Layer& layer, bool in_segments) {
  return [=](Tensors inputs) {
    Tape tape({inputs[0], inputs[1]});
    Tensor x = inputs[0];
    for (int index = 0; index < kLayers; ++index) {
      if (in_segments) end_tape_segment();
      x = layer(x, inputs[1]);
    }
    return tape.gradients(sum(square(x)));
  };
}

std::vector<Tensor> operands() { return {noise({64, 16}, 1), noise({16, 16}, 2, cpu(), 0.2)}; }

void expect_same_bits(const Layer& layer) {
  const std::vector<Tensor> inputs = operands();
  const std::vector<Tensor> expected = gradients_of(layer, false)(inputs);
  const TensorFunction segmented = gradients_of(layer, true);
  for (const std::vector<Tensor>& found : {segmented(inputs), Program(segmented, inputs).run(inputs)}) {
    EXPECT_TRUE(same_bits(found[0], expected[0]));
    EXPECT_TRUE(same_bits(found[1], expected[1]));
  }
}

Tensor deep_layer(const Tensor& x, const Tensor& weight) {
  Tensor y = rms_norm(x, 1e-5F);
  for (int index = 0; index < 6; ++index) y = tanh(linear(y, weight));
  return x + y;
}

TEST(Recompute, KeepsTheBits) { expect_same_bits(deep_layer); }

TEST(Recompute, FollowsViewsAndWritesInPlace) {
  expect_same_bits([](const Tensor& x, const Tensor& weight) {
    const Tensor y = linear(x, weight) + 1;
    const Tensor before = y * 0.5;
    copy(tanh(slice(x, 1, 0, 8)), slice(y, 1, 8, 16));
    return tanh(y) * tanh(before) + transpose(tanh(transpose(x * 0.5)));
  });
}

TEST(Recompute, KeepsAValueWhoseConstantHasChanged) {
  expect_same_bits([](const Tensor& x, const Tensor& weight) {
    const Tensor offset = full({16}, 0.25);
    const Tensor y = tanh(linear(x, weight) + offset);
    copy(offset * 4, offset);
    return x + y * offset;
  });
}

TEST(Recompute, ShrinksAProgramsMemory) {
  const auto bytes = [](bool in_segments) {
    const Graph graph = trace(gradients_of(deep_layer, in_segments), operands());
    return plan_for(graph, Slots(graph), true, nullptr)->workspaces.front().bytes;
  };
  EXPECT_LT(bytes(true), bytes(false) / 4);
}

}  // namespace
}  // namespace treadle::test

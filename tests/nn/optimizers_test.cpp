#include "treadle/optimizers.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "core/graph.h"
#include "support/errors.h"
#include "support/oracle.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

constexpr AdamWOptions kAdamW{.learning_rate = 0.1, .beta1 = 0.8, .beta2 = 0.9, .epsilon = 0.01, .weight_decay = 0.2};

/// Takes the steps of the oracle's case. The optimiser is made before a trace begins, as it must be, so the compiled
/// run uses one that the eager run left unused.
template <class Kind, class Options>
void expect_steps(const std::string& name, const Options& options) {
  Tensor parameter;
  std::unique_ptr<Kind> spare;
  expect_oracle(name, [&](Tensors in) {
    const auto renew = [&] {
      parameter = empty(in[0].shape(), DType::f32, in[0].device());
      spare = std::make_unique<Kind>(std::vector{parameter}, options);
    };
    const bool eager = Trace::current() == nullptr;
    if (eager) renew();
    Tensor trained = copy(in[0], parameter);
    for (int step = 0; step < 4; ++step) {
      if (step == 2) spare->set_learning_rate(0.05);
      spare->step(std::array{select(in[1], 0, step)});
    }
    if (eager) renew();
    return trained;
  });
}

TEST(Optimizers, AgreeWithPyTorch) {
  expect_steps<Sgd>("layers/sgd", SgdOptions{.learning_rate = 0.1});
  expect_steps<Sgd>("layers/sgd_momentum", SgdOptions{.learning_rate = 0.1, .momentum = 0.9, .weight_decay = 0.2});
  expect_steps<AdamW>("layers/adamw", kAdamW);
}

TEST(Optimizers, ClipByTheNormOfAllGradients) {
  expect_oracle("layers/clip_to_1", [](Tensors in) { return clip_by_norm(in, 1); });
  expect_oracle("layers/clip_to_100", [](Tensors in) { return clip_by_norm(in, 100); });
  EXPECT_EQ(to_floats(clip_by_norm(std::array{filled({2}, 0)}, 1)[0]), (Floats{0, 0}));
}

TEST(Optimizers, AReplayedStepCountsAndFollowsTheLearningRate) {
  const Tensor eager = noise({3, 5}, 1);
  const Tensor replayed = noise({3, 5}, 1);
  AdamW first({eager}, kAdamW);
  AdamW second({replayed}, kAdamW);
  Program step = compile(
      [&](const Tensor& gradient) {
        second.step({&gradient, 1});
        return gradient;
      },
      eager);
  for (int count = 1; count <= 4; ++count) {
    const Tensor gradient = noise({3, 5}, 10 + count);
    first.set_learning_rate(0.1 / count);
    second.set_learning_rate(0.1 / count);
    first.step({&gradient, 1});
    step(gradient);
    EXPECT_TRUE(same_bits(replayed, eager));
  }
  EXPECT_EQ(to_floats(second.state().at("steps")), (Floats{4}));
}

TEST(Optimizers, ResumeFromTheirState) {
  const std::array gradients{noise({7}, 2)};
  const Tensor original = noise({7}, 1);
  AdamW first({original}, kAdamW);
  first.step(gradients);
  const Tensor resumed = original * 1;
  AdamW second({resumed}, kAdamW);
  for (const auto& [name, tensor] : first.state()) copy(tensor, second.state().at(name));
  first.step(gradients);
  second.step(gradients);
  EXPECT_TRUE(same_bits(resumed, original));
}

TEST(Optimizers, RefuseBadInputAndChangeNothing) {
  const Tensor a = counting({3});
  const Tensor b = counting({2});
  EXPECT_TRUE(throws<ValueError>([&] { const Sgd sgd({a, a}); }, {"twice"}));
  EXPECT_TRUE(throws<TypeError>([&] { const Sgd sgd({indices({1})}); }, {"i32"}));
  EXPECT_TRUE(throws<ValueError>([&] { const Sgd sgd({pack(counting({2, 2}))}); }, {"read-only"}));
  EXPECT_TRUE(throws<ValueError>([&] { const AdamW adamw({a}, {.beta2 = 1}); }, {"beta2"}));
  const auto starts_inside = [](const Tensor& x) {
    const AdamW adamw({x});
    return x;
  };
  EXPECT_TRUE(throws<ValueError>([&] { compile(starts_inside, a); }, {"outside"}));

  AdamW optimizer({a, b});
  EXPECT_TRUE(throws<ValueError>([&] { optimizer.set_learning_rate(NAN); }, {"learning rate"}));
  EXPECT_TRUE(throws<ValueError>([&] { optimizer.step(std::array{a}); }, {"2 parameters", "1 gradients"}));
  EXPECT_TRUE(throws<ShapeError>([&] { optimizer.step(std::array{a, a}); }, {"gradient 1", "[3]", "[2]"}));
  EXPECT_TRUE(same_bits(a, counting({3})));
  EXPECT_EQ(to_floats(optimizer.state().at("steps")), (Floats{0}));
}

}  // namespace
}  // namespace treadle::test

#include <gtest/gtest.h>

#include <array>
#include <functional>

#include "core/counters.h"
#include "core/tensor_data.h"
#include "ops/paged_attention.h"
#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

/// Compiles `function`, checks the result against the eager one, and returns how many plans that built.
std::int64_t plans_built_for(const Function& function, const Tensor& x, bool fuse = true) {
  const std::int64_t before = counters().plans_built;
  Program program([&](Tensors in) { return std::vector{function(in[0])}; }, std::array{x}, {.fuse = fuse});
  const std::int64_t built = counters().plans_built - before;
  EXPECT_TRUE(same_bits(program(x), function(x)));
  return built;
}

/// The cache outlasts a test, so this first fills it with plans that no test asks for.
class PlanCache : public testing::Test {
 protected:
  void SetUp() override {
    static std::int64_t size = 1000;
    for (int plan = 0; plan < 100; ++plan) compile(relu, empty({++size}));
  }

  static void expect_a_plan_each(const std::vector<Function>& functions, const Tensor& x) {
    for (std::size_t i = 0; i < functions.size(); ++i)
      EXPECT_EQ(plans_built_for(functions[i], x), 1) << "function " << i;
    for (std::size_t i = 0; i < functions.size(); ++i)
      EXPECT_EQ(plans_built_for(functions[i], x), 0) << "function " << i;
  }
};

TEST_F(PlanCache, TellsApartEachAttributeOfEachOp) {
  const Tensor other = noise({4}, 4);
  const Tensor positions = indices({3, 9});
  const Tensor table = rope_table(positions, {0.5, 0.25});
  const KvPages pages = make_kv_pages(1, 2, 4, DType::f32, cpu());
  copy(noise(pages.keys.shape(), 1), pages.keys);
  copy(noise(pages.keys.shape(), 2), pages.values);
  const TokenPlaces places = {positions, indices({0, 0}), reshape(indices({0}), {1, 1})};
  using X = const Tensor&;
  expect_a_plan_each({[&](X x) { return x + other; },
                      [&](X x) { return x - other; },
                      [&](X x) { return x * other; },
                      [&](X x) { return x / other; },
                      relu,
                      silu,
                      gelu,
                      [](X x) { return activate(x, Activation::gelu_tanh); },
                      [](X x) { return gated(x, x, Activation::relu); },
                      [](X x) { return gated(x, x, Activation::silu); },
                      [](X x) { return rms_norm(x, 1e-5F); },
                      [](X x) { return rms_norm(x, 1e-2F); },
                      [](X x) { return layer_norm(x, 1e-2F); },
                      [](X x) { return cast(x, DType::f16); },
                      [](X x) { return cast(x, DType::bf16); },
                      [&](X) { return rope_table(positions, {0.5, 0.25}); },
                      [&](X) { return rope_table(positions, {0.5, 0.125}); },
                      [&](X) { return rope_table(positions, {0.5, 0.25}, 2); },
                      [&](X) { return rope_table(positions, {0.5, 0.25}, 1, {{1, 1}}); },
                      [&](X) { return rope_table(positions, {0.5, 0.25}, 1, {{2, 0}}); },
                      [&](X x) { return rope(x, table, RopePairing::half); },
                      [&](X x) { return rope(x, table, RopePairing::interleaved); },
                      [&](X x) { return paged_attention(x, pages, places, 1); },
                      [&](X x) { return paged_attention(x, pages, places, {.window = 1}); },
                      [&](X x) { return paged_attention(x, pages, places, {.soft_cap = 0.5F}); },
                      [&](X x) { return paged_attention(x, pages, places, 0.5F); }},
                     noise({2, 2, 4}, 3));
}

TEST_F(PlanCache, TellsApartViewsOfOneBuffer) {
  using X = const Tensor&;
  expect_a_plan_each(
      {[](X x) { return rms_norm(reshape(x, {4, 8}), 0); }, [](X x) { return rms_norm(reshape(x, {8, 4}), 0); },
       [](X x) { return rms_norm(transpose(reshape(x, {4, 8})), 0); },
       [](X x) { return rms_norm(slice(x, 0, 0, 8), 0); }, [](X x) { return rms_norm(slice(x, 0, 1, 9), 0); },
       [](X x) { return rms_norm(slice(x, 0, 0, 16, 2), 0); },
       [](X x) { return rms_norm(broadcast_to(slice(x, 0, 0, 1), {8}), 0); },
       [](X x) { return slice(silu(x), 0, 0, 8); }, [](X x) { return slice(silu(x), 0, 8, 16); }},
      noise({32}, 1));
}

TEST_F(PlanCache, TellsApartHowTheSameOpsAreWired) {
  const Tensor a = noise({8}, 1);
  const Tensor b = noise({8}, 2);
  const auto wired = [](int left, int right) {
    return [=](const Tensor& x) {
      const std::array values = {x, silu(x), gelu(x)};
      return values[left] - values[right];
    };
  };
  expect_a_plan_each({wired(1, 2), wired(2, 1), wired(1, 1), wired(0, 1), [&](const Tensor& x) { return x - a - b; },
                      [&](const Tensor& x) { return x - a - a; }},
                     noise({8}, 3));
}

TEST_F(PlanCache, TellsApartInputsDevicesFusionAndLiveRows) {
  const Tensor x = noise({4, 4}, 1);
  for (const Tensor& input : {x, transpose(x), reshape(x, {2, 8}), cast(x, DType::f16), to(x, reference()),
                              to(x, open_device("cpu", {.threads = 5})), with_live_rows(x, indices({4}))}) {
    EXPECT_EQ(plans_built_for(silu, input), 1) << to_string(input.data().layout);
  }
  EXPECT_EQ(plans_built_for(silu, x, false), 1);
}

TEST_F(PlanCache, SharesAPlanBetweenFunctionsThatDifferOnlyInTheirWeights) {
  const Tensor x = noise({2, 8}, 1);
  for (const int seed : {2, 3}) {
    const Tensor weight = pack(noise({8, 8}, seed));
    EXPECT_EQ(plans_built_for([&](const Tensor& in) { return linear(in, weight); }, x), seed == 2 ? 1 : 0);
  }
}

TEST_F(PlanCache, IsBoundedAndAProgramKeepsItsPlanAndKernels) {
  const Tensor x = noise({8}, 1);
  Program kept = compile(gelu, x);
  for (std::int64_t size = 9; size < 1500; ++size) compile(gelu, empty({size}));
  EXPECT_TRUE(same_bits(kept(x), gelu(x)));
  EXPECT_EQ(plans_built_for(gelu, x), 1);
}

}  // namespace
}  // namespace treadle::test

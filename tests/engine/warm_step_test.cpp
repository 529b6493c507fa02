// After warm-up, a decode step allocates nothing and compiles nothing, however the context grows.

#include <gtest/gtest.h>

#include "core/counters.h"
#include "engine/allocations.h"
#include "engine/generation.h"
#include "engine/random_model.h"

namespace treadle::test {
namespace {

struct SlowSteps {
  std::int64_t heap = heap_allocations();
  std::int64_t buffers = counters().buffers_allocated;
  std::int64_t traces = counters().traces;
  std::int64_t plans = counters().plans_built;
  std::int64_t kernels = counters().kernels_prepared;
};

/// Sequences that decode together, with every sampling option on.
class Decoders {
 public:
  Decoders(std::string_view family, DType weights, DType kv_type, std::int64_t count, Execution execution)
      : engine_(random_model(family, weights).open(), open_device("cpu", {.threads = 2}),
                {.memory = {.kv_type = kv_type, .sequences = count}, .execution = execution}) {
    for (std::int64_t i = 0; i < count; ++i) {
      const SamplingOptions sampling{1.1F, 0.1F, 0.1F, 0.9F, 40 * (i % 2), 0.95F, 0.01F};
      generations_.emplace_back(engine_.scheduler(),
                                GenerationRequest{.prompt = random_tokens(3 + i, 1), .sampling = sampling},
                                std::nullopt);
    }
  }

  void step(int times) {
    for (int i = 0; i < times; ++i) {
      ASSERT_EQ(engine_.step().size(), generations_.size());
      for (std::int64_t row = 0; row < std::ssize(generations_); ++row) generations_[row].accept(engine_.logits(row));
    }
  }

 private:
  Engine engine_;
  std::vector<Generation> generations_;
};

void expect_nothing_slow(Decoders&& decoders, int steps) {
  decoders.step(2);
  const SlowSteps before;
  decoders.step(steps);
  const SlowSteps after;
  EXPECT_EQ(after.heap - before.heap, 0);
  EXPECT_EQ(after.buffers - before.buffers, 0);
  EXPECT_EQ(after.traces - before.traces, 0);
  EXPECT_EQ(after.plans - before.plans, 0);
  EXPECT_EQ(after.kernels - before.kernels, 0);
}

TEST(WarmStep, OneSequenceThroughTwentyPages) {
  expect_nothing_slow(Decoders("llama", DType::q4_0, DType::f16, 1, Execution::fused), 650);
}

TEST(WarmStep, ThreeSequencesInABucketOfFour) {
  expect_nothing_slow(Decoders("qwen3", DType::q6_k, DType::q8_0, 3, Execution::fused), 70);
}

TEST(WarmStep, Unfused) { expect_nothing_slow(Decoders("gpt2", DType::f16, DType::f32, 2, Execution::unfused), 70); }

TEST(WarmStep, AColdStepMovesEveryCounter) {
  // No other test has this pair of types, so nothing is in the process's caches.
  Decoders decoders("gpt2", DType::q5_1, DType::bf16, 1, Execution::fused);
  const SlowSteps before;
  decoders.step(2);
  const SlowSteps after;
  EXPECT_GT(after.heap, before.heap);
  EXPECT_GT(after.buffers, before.buffers);
  EXPECT_GT(after.traces, before.traces);
  EXPECT_GT(after.plans, before.plans);
  EXPECT_GT(after.kernels, before.kernels);
}

}  // namespace
}  // namespace treadle::test

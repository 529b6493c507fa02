// The engine's use of the heap: how it grows with the job, and what happens when it runs out.

#include <gtest/gtest.h>

#include <algorithm>
#include <new>
#include <optional>

#include "engine/batcher.h"
#include "engine/embedder.h"
#include "engine/random_model.h"
#include "support/growth.h"
#include "support/model_runs.h"
#include "support/watched_heap.h"

namespace treadle::test {
namespace {

Device& one_thread() { return open_device("cpu", {.threads = 1}); }

Devices alone() {
  Devices devices(one_thread());
  devices.host = &one_thread();
  return devices;
}

/// Lets one allocation of `action` fail, and then runs it again. Returns whether it had that many.
bool run_failing(std::int64_t succeeding, const std::function<void()>& action) {
  return fail_one_allocation(succeeding, [&] {
    try {
      action();
    } catch (const std::bad_alloc&) {
      action();
    }
  });
}

class OutOfHeap : public testing::Test {
 protected:
  void load() { engine_.emplace(Checkpoint(path_), alone(), EngineOptions{.memory = {.context = 32}, .chunk = 4}); }

  const std::filesystem::path path_ = small_model("llama") / "model.gguf";
  const std::vector<TokenId> prompt_ = random_tokens(5, 1);
  std::optional<Engine> engine_;
};

TEST_F(OutOfHeap, ALoadCanBeRepeatedWhicheverAllocationFails) {
  load();
  const std::vector<float> expected = logits_of(*engine_, prompt_, 4);
  std::int64_t succeeding = 0;
  for (; run_failing(succeeding, [&] { load(); }); ++succeeding) {
    ASSERT_TRUE(logits_of(*engine_, prompt_, 4) == expected) << "allocation " << succeeding;
  }
  EXPECT_GT(succeeding, 100);
}

TEST_F(OutOfHeap, AStepCanBeRepeatedWhicheverAllocationFails) {
  load();
  const std::vector<float> expected = logits_of(*engine_, prompt_, 4);
  std::int64_t succeeding = 0;
  for (bool has_failed = true; has_failed; ++succeeding) {
    load();
    const SequenceHandle sequence = engine_->scheduler().add(prompt_, 4);
    has_failed = run_failing(succeeding, [&] {
      while (sequence->pending() > 0) engine_->step();
    });
    ASSERT_TRUE(std::ranges::equal(engine_->logits(0), expected)) << "allocation " << succeeding;
  }
  EXPECT_GT(succeeding, 100);
}

TEST_F(OutOfHeap, ARequestIsQueuedWholeOrNotAtAll) {
  load();
  for (std::int64_t succeeding = 0;; ++succeeding) {
    Batcher batcher(*engine_, std::nullopt);
    const bool has_failed = run_failing(succeeding, [&] { batcher.submit({.prompt = prompt_}, kMaxChoices); });
    ASSERT_EQ(batcher.statistics().waiting, kMaxChoices) << "allocation " << succeeding;
    if (!has_failed) break;
  }
}

/// In processor time, and in the most that it adds to the heap.
void expect_linear(int size, const std::function<void(int)>& work) {
  expect_near_linear(size, [&](int items, int /*attempt*/) { work(items); });
  const auto bytes = [&](int items) { return peak_bytes([&] { work(items); }); };
  const std::int64_t few = bytes(size);
  EXPECT_LE(bytes(10 * size), 2 * 10 * few) << "a vector may have twice the room that it needs";
}

/// Returns how many have finished.
int generate(Batcher& batcher, int requests, int prompt_tokens) {
  static unsigned seed = 0;
  for (int request = 0; request < requests; ++request) {
    batcher.submit({.prompt = random_tokens(prompt_tokens, ++seed), .max_tokens = 2});
  }
  int finished = 0;
  while (batcher.has_work()) {
    for (const BatchEvent& event : batcher.step()) finished += event.finish ? 1 : 0;
  }
  return finished;
}

/// Mamba has no attention, so any square would be the engine's.
TEST(Growth, WithThePrompt) {
  Engine engine(Checkpoint(small_model("mamba")), alone(), {.memory = {.context = 20'000}, .chunk = 64});
  Batcher batcher(engine, std::nullopt);
  expect_linear(1000, [&](int tokens) { EXPECT_EQ(generate(batcher, 1, tokens), 1); });
}

TEST(Growth, WithTheRequestsAtOnce) {
  Engine engine(Checkpoint(small_model("llama")), alone(), {.memory = {.context = 64, .sequences = 16}});
  Batcher batcher(engine, std::nullopt);
  expect_linear(200, [&](int requests) { EXPECT_EQ(generate(batcher, requests, 3), requests); });
}

TEST(Growth, WithTheTextsToEmbed) {
  Embedder embedder(Checkpoint(small_model("embedding/bert")), alone(), {.chunk = 64});
  expect_linear(300, [&](int count) {
    const std::vector<EmbeddingInput> texts(count, {.tokens = {2, 5, 6, 3}});
    for (std::span rest(texts); !rest.empty();) rest = rest.subspan(embedder.step(rest).size());
  });
}

}  // namespace
}  // namespace treadle::test

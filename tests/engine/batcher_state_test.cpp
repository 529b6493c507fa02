// The batcher on every kind of state: answers do not depend on who else is being served.

#include <random>

#include "engine/batcher_runs.h"
#include "engine/fixture_models.h"

namespace treadle::test {
namespace {

constexpr std::int64_t kContext = 224;

class EveryState : public testing::TestWithParam<std::string> {
 protected:
  static EngineOptions shared(std::int64_t cache_tokens, std::int64_t parallel) {
    return {.memory = {.context = kContext, .sequences = parallel, .cache_tokens = cache_tokens}, .chunk = 24};
  }

  bool uses(Pool pool) const { return solo_.limits().pages[pool] > 0; }
  bool has_source() const { return uses(kSourcePool); }

  GenerationRequest varied(unsigned number) const { return varied_request(number, !has_source()); }

  Checkpoint checkpoint_{small_model(GetParam())};
  Engine solo_{checkpoint_, cpu(), {.memory = {.context = kContext}}};
};

TEST_P(EveryState, ThirtyTwoRequestsAtOnceEachEqualTheirSoloRun) {
  Served served(checkpoint_, shared(384, 8), {.busy_chunk = 16});
  const auto choices = [](unsigned number) { return number % 8 == 2 || number == 15 ? 3 : 1; };
  for (unsigned number = 0; number < 32; ++number) served.submit(varied(number), choices(number));
  served.finish();
  for (unsigned number = 0; number < 32; ++number) {
    for (int choice = 0; choice < choices(number); ++choice) {
      const Outcome expected = alone(solo_, varied(number), choice);
      ASSERT_FALSE(expected.logprobs.empty());
      EXPECT_TRUE(served.records.at(number + 1).choices[choice] == expected) << number << ", choice " << choice;
    }
  }

  const BatcherStatistics totals = served.batcher.statistics();
  EXPECT_GT(totals.cached_tokens, 0);
  // A model with nothing but slots has no cache to fill.
  EXPECT_EQ(totals.pauses > 0, solo_.limits().cache_tokens.has_value());
  if (uses(kSlotPool)) {
    EXPECT_EQ(totals.guessed_tokens, 0);
  } else {
    EXPECT_GT(totals.accepted_guesses, 0);
    EXPECT_GT(totals.guessed_tokens, totals.accepted_guesses) << "some guesses should be wrong";
  }
}

TEST_P(EveryState, OneGreedyRequestEightTimesAtOnceAndThenWarm) {
  Served served(checkpoint_, shared(kAutomaticCache, 8));
  const GenerationRequest request{
      .prompt = random_tokens(100, 1), .max_tokens = 12, .sampling = {.temperature = 0}, .logprobs = 3};
  for (int copy = 0; copy < 8; ++copy) served.submit(request);
  served.finish();
  served.serve(request);
  const Outcome expected = alone(solo_, request);
  for (const auto& [id, record] : served.records) {
    EXPECT_TRUE(record.choices.front() == expected) << id;
    EXPECT_EQ(record.cached_tokens, id == 1 ? 0 : has_source() ? 100 : 96) << id;
  }
  EXPECT_GT(served.batcher.statistics().cached_pages, 0);
}

TEST_P(EveryState, ReusesTheBeginningThatPromptsShare) {
  Served served(checkpoint_, shared(kAutomaticCache, 2));
  std::vector<std::int64_t> cached;
  for (unsigned tail = 1; tail <= 3; ++tail) {
    const GenerationRequest request{
        .prompt = joined(random_tokens(70, 0), random_tokens(40, tail)), .max_tokens = 3, .logprobs = 1};
    const Served::Record& record = served.serve(request);
    EXPECT_TRUE(record.choices.front() == alone(solo_, request));
    cached.push_back(record.cached_tokens);
  }
  // A source is of use only whole, and recurrent state only once it is known where prompts part.
  const std::int64_t common = has_source() ? 0 : 64;
  EXPECT_EQ(cached, (std::vector<std::int64_t>{0, uses(kSlotPool) ? 0 : common, common}));
}

TEST_P(EveryState, RandomSubmissionsAndCancellationsLeaveNoPageHeld) {
  Served served(checkpoint_, shared(256, 4), {.busy_chunk = 12});
  std::mt19937 random(1);
  const auto below = [&](std::uint64_t limit) { return static_cast<std::int64_t>(random() % limit); };
  std::vector<GenerationRequest> requests;
  std::vector<Outcome> expected;
  for (unsigned number = 0; number < 24; ++number) {
    GenerationRequest& request = requests.emplace_back(varied(number));
    request.prompt.resize(1 + below(request.prompt.size()));
    request.max_tokens = below(number % 4 == 0 ? 60 : 8);
    expected.push_back(alone(solo_, request));
  }

  std::map<RequestId, std::int64_t> sent;
  while (sent.size() < 1000) {
    const std::int64_t which = below(requests.size());
    const RequestId id = served.submit(requests[which], below(8) == 0 ? 2 : 1);
    sent[id] = which;
    do {
      served.step();
      if (below(3) == 0) served.cancel(id - below(std::min<RequestId>(id, 6)));
    } while (served.batcher.statistics().waiting > 3);
  }
  served.finish();

  std::int64_t finished = 0;
  for (const auto& [id, record] : served.records) {
    ASSERT_TRUE(record.ended && !record.error) << id;
    if (!record.choices.front().reason) continue;
    ASSERT_TRUE(record.choices.front() == expected[sent[id]]) << id;
    ++finished;
  }
  EXPECT_GT(finished, 200);
  EXPECT_LT(finished, 800);
}

INSTANTIATE_TEST_SUITE_P(Each, EveryState,
                         testing::Values("llama", "mistral", "gemma3", "mamba", "qwen3_5", "t5/gated"), fixture_name);

}  // namespace
}  // namespace treadle::test

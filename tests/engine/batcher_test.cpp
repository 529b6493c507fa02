#include <cmath>

#include "engine/batcher_runs.h"
#include "engine/failing_device.h"
#include "engine/prefix_cache.h"
#include "engine/random_model.h"
#include "support/errors.h"
#include "support/resource_cap.h"
#include "text/grammar/constraint.h"
#include "text/tokenizer_support.h"

namespace treadle::test {
namespace {

class Batching : public testing::Test {
 protected:
  static EngineOptions shared(std::int64_t cache_tokens, std::int64_t parallel = 4) {
    return {.memory = {.context = 512, .sequences = parallel, .cache_tokens = cache_tokens}, .chunk = 128};
  }

  static GenerationRequest request(std::int64_t prompt, std::int64_t reply, unsigned seed) {
    return {.prompt = random_tokens(prompt, seed), .max_tokens = reply, .sampling = {.seed = seed}, .logprobs = 1};
  }

  Checkpoint checkpoint_{small_model("llama")};
  Engine solo_{checkpoint_, cpu(), {.memory = {.context = 512}}};
};

TEST_F(Batching, OfTwoThatOutgrowTheCacheOnePausesAndResumes) {
  Served served(checkpoint_, shared(256));
  for (const unsigned seed : {1, 2}) served.submit(request(20, 150, seed));
  served.finish();
  EXPECT_EQ(served.batcher.statistics().pauses, 1);
  for (const unsigned seed : {1, 2}) EXPECT_TRUE(served.outcome(seed) == alone(solo_, request(20, 150, seed)));
}

TEST_F(Batching, AChatGetsATokenInEveryStepWhileALongPromptIsSliced) {
  Served served(checkpoint_, shared(1024), {.busy_chunk = 41, .speculate = false});
  const RequestId chat = served.submit(request(5, 100, 1));
  served.step();
  const RequestId reader = served.submit(request(400, 1, 2));
  for (std::size_t step = 1; step <= 10; ++step) {
    EXPECT_TRUE(served.outcome(reader).tokens.empty());
    served.step();
    EXPECT_EQ(served.outcome(chat).tokens.size(), 1 + step);
  }
  EXPECT_EQ(served.outcome(reader).tokens.size(), 1);

  served.cancel(chat);
  const RequestId undisturbed = served.submit(request(3 * 128, 1, 3));
  served.step(3);
  EXPECT_TRUE(served.records.at(undisturbed).ended) << "with nobody decoding, a step takes a whole chunk";
}

TEST_F(Batching, AShortPromptPassesALongOneButAStreamOfThemDoesNotStopIt) {
  Served served(checkpoint_, shared(2048));
  const RequestId reader = served.submit(request(500, 1, 0));
  served.step();
  const RequestId brief = served.submit(request(10, 1, 1));
  served.step();
  EXPECT_TRUE(served.records.at(brief).ended);
  EXPECT_FALSE(served.records.at(reader).ended);
  for (unsigned seed = 2; seed < 12; ++seed) {
    served.submit(request(128, 1, seed));
    served.step();
  }
  EXPECT_TRUE(served.records.at(reader).ended);
}

TEST_F(Batching, ALargeRequestIsNotStarvedByAStreamOfSmallOnes) {
  Served served(checkpoint_, shared(256));
  RequestId large = 0;
  for (unsigned step = 0; step < 80; ++step) {
    if (step == 10) large = served.submit(request(230, 20, 1000));
    if (served.batcher.statistics().waiting < 4) served.submit(request(10, 10 + step % 7, step));
    served.step();
  }
  EXPECT_TRUE(served.outcome(large) == alone(solo_, request(230, 20, 1000)));
  EXPECT_TRUE(served.batcher.has_work());
}

TEST_F(Batching, WhatIsLargerThanTheCacheIsRefusedAndAReplyEndsWithIt) {
  Served served(checkpoint_, shared(256));
  EXPECT_TRUE(throws<LimitError>([&] { served.submit(request(300, 1, 1)); }, {"300", "cache", "256"}));
  EXPECT_FALSE(served.batcher.has_work());
  const Outcome& outcome = served.serve(request(250, 1000, 1)).choices.front();
  EXPECT_EQ(outcome.tokens.size(), 6);
  EXPECT_EQ(outcome.reason, FinishReason::length);
}

TEST_F(Batching, BadRequestsAreRefusedBeforeTheyAreQueued) {
  const ResourceCap cap;
  Served served(checkpoint_, shared(1024));
  const auto submit = [&](const GenerationRequest& bad, std::int64_t choices = 1) {
    return [&served, bad, choices] { served.submit(bad, choices); };
  };
  EXPECT_TRUE(throws<LimitError>(submit(request(513, 1, 1)), {"513", "512"}));
  EXPECT_TRUE(throws<ValueError>(submit(request(5, 1, 1), 0), {"choices"}));
  EXPECT_TRUE(throws<ValueError>(submit(request(5, 1, 1), 129), {"1 to 128 choices"}));
  EXPECT_TRUE(throws<ValueError>(submit({.prompt = {1}, .stops = {"a"}}), {"tokenizer"}));
  EXPECT_TRUE(throws<IndexError>(submit({.prompt = {1}, .sampling = {.logit_bias = {{53, 1}}}}), {"53"}));
  EXPECT_TRUE(throws<ValueError>(submit({.prompt = {1}, .sampling = {.logit_bias = {{5, NAN}}}}), {"bias"}));
  EXPECT_FALSE(served.batcher.has_work());
  const Served t5(Checkpoint(small_model("t5/gated")), shared(256));
  EXPECT_TRUE(throws<UnsupportedError>([&] { t5.batcher.check({.prompt = {1, 2}, .score_prompt = true}); }));
}

TEST_F(Batching, CancellingFreesThePagesAtOnceWhetherQueuedReadingOrDecoding) {
  Served served(checkpoint_, shared(1024, 2));
  const RequestId decoding = served.submit(request(40, 100, 1));
  served.step();
  const RequestId reading = served.submit(request(400, 100, 2));
  const RequestId queued = served.submit(request(40, 100, 3), 2);
  served.step();
  const auto state = [&] {
    const BatcherStatistics now = served.batcher.statistics();
    return std::vector{now.running, now.waiting, now.held_pages};
  };
  EXPECT_EQ(state(), (std::vector<std::int64_t>{2, 2, 4}));
  served.cancel(queued);
  EXPECT_EQ(state(), (std::vector<std::int64_t>{2, 0, 4}));
  served.cancel(reading);
  EXPECT_EQ(state(), (std::vector<std::int64_t>{1, 0, 2}));
  served.cancel(decoding);
  EXPECT_EQ(state(), (std::vector<std::int64_t>{0, 0, 0}));
  served.step();
  EXPECT_EQ(served.batcher.statistics().steps, 2);
}

TEST_F(Batching, TheLeastRecentlyUsedPrefixGoesFirstAndFromItsEnd) {
  Served served(checkpoint_, shared(8 * 32));
  const auto cached = [&](unsigned seed) { return served.serve(request(97, 1, seed)).cached_tokens; };
  EXPECT_EQ(cached(1), 0);
  EXPECT_EQ(cached(2), 0);
  EXPECT_EQ(cached(1), 96);
  EXPECT_EQ(served.batcher.statistics().cached_pages, 6);
  EXPECT_EQ(cached(3), 0);
  EXPECT_EQ(cached(1), 96);
  EXPECT_EQ(cached(2), 32);
}

TEST_F(Batching, APageIsReusedOnlyAfterTheSameTokens) {
  Served served(checkpoint_, shared(1024));
  GenerationRequest asked = request(100, 1, 1);
  served.serve(asked);
  asked.reuse_prefix = false;
  EXPECT_EQ(served.serve(asked).cached_tokens, 0);
  asked.reuse_prefix = true;
  for (const int changed : {95, 63, 0}) {
    asked.prompt[changed] = 51;
    EXPECT_EQ(served.serve(asked).cached_tokens, changed / 32 * 32);
  }
}

TEST(PrefixCache, StaysSmallThroughThousandsOfPromptsAndKeepsTheOneInUse) {
  Scheduler scheduler({.vocabulary = 50, .context = 128, .chunk = 128, .pages = {12}});
  PrefixCache cache(scheduler);
  const auto reused = [&](unsigned seed) {
    const SequenceHandle sequence = scheduler.add(random_tokens(97, seed), kLastToken);
    scheduler.adopt(*sequence, cache.find(*sequence).prefix);
    const std::int64_t tokens = sequence->computed;
    scheduler.plan();
    scheduler.advance();
    cache.keep(*sequence);
    return tokens;
  };
  reused(0);
  for (unsigned seed = 1; seed < 2000; ++seed) {
    ASSERT_EQ(reused(seed), 0);
    ASSERT_EQ(reused(0), 96);
    ASSERT_LT(cache.node_count(), 300);
  }
}

TEST_F(Batching, ARequestThatLeavesItselfNoTokenFailsAloneAndItsPrefixStays) {
  Served served(checkpoint_, shared(1024));
  served.serve(request(70, 1, 1));
  GenerationRequest hopeless = request(70, 1, 1);
  for (TokenId id = 0; id < solo_.limits().vocabulary; ++id) hopeless.sampling.logit_bias.push_back({id, kRuledOut});
  EXPECT_TRUE(served.serve(hopeless, 2).error);
  EXPECT_EQ(served.serve(request(70, 1, 1)).cached_tokens, 64);
}

TEST_F(Batching, ChoicesShareThePagesOfTheirPromptAndDiffer) {
  Served served(checkpoint_, shared(1024));
  const RequestId id = served.submit(request(100, 20, 1), 4);
  served.step(3);
  EXPECT_EQ(served.batcher.statistics().running, 4);
  EXPECT_EQ(served.batcher.statistics().held_pages, 3 + 4);
  served.finish();
  EXPECT_NE(served.records.at(id).choices[0].tokens, served.records.at(id).choices[1].tokens);
}

TEST_F(Batching, GuessesSaveStepsOnARepeatAndAreNotMadeOnNoise) {
  const auto totals = [&](const SamplingOptions& sampling, bool speculate) {
    Served served(checkpoint_, shared(1024), {.speculate = speculate});
    served.serve({.prompt = random_tokens(100, 1), .max_tokens = 300, .sampling = sampling});
    return served.batcher.statistics();
  };
  EXPECT_EQ(totals({.logit_bias = {{7, 100}}}, false).steps, 300);
  EXPECT_LT(totals({.logit_bias = {{7, 100}}}, true).steps, 60);
  EXPECT_LT(totals({.temperature = 100}, true).guessed_tokens, 6);
}

TEST(BatchingText, ConstrainedChoicesEqualTheirSoloRunsThroughGuesses) {
  // The model's tokens are the first of this tokenizer's, which are single bytes.
  const Tokenizer tokenizer = small_tokenizer("smollm");
  const Checkpoint checkpoint = random_model("llama", DType::q8_0).open();
  const Grammar answer = Grammar::choice({Grammar::literal("the_answer=yes;"), Grammar::literal("the_answer=no;")});
  const GenerationRequest request{.prompt = random_tokens(40, 1),
                                  .sampling = {.temperature = 50},
                                  .logprobs = 1,
                                  .constraint = std::make_shared<const Constraint>(
                                      Grammar::sequence(std::vector(6, answer)), TokenIndex(tokenizer), Tokens())};
  Served served(checkpoint, {.memory = {.sequences = 2}}, {}, tokenizer);
  Engine solo(checkpoint, cpu());
  const Served::Record& record = served.serve(request, 2);
  for (const int choice : {0, 1}) {
    const Outcome& outcome = record.choices[choice];
    EXPECT_TRUE(outcome == alone(solo, request, choice, tokenizer));
    EXPECT_EQ(outcome.reason, FinishReason::stop);
    std::string_view rest = outcome.text;
    for (int count = 0; count < 6; ++count) {
      ASSERT_TRUE(rest.starts_with("the_answer=yes;") || rest.starts_with("the_answer=no;")) << outcome.text;
      rest.remove_prefix(rest.find(';') + 1);
    }
    EXPECT_EQ(rest, "");
  }
  const BatcherStatistics totals = served.batcher.statistics();
  EXPECT_GT(totals.accepted_guesses, 0);
  EXPECT_GT(totals.guessed_tokens, totals.accepted_guesses);
}

TEST(BatchingText, EachTokenIsReportedWithItsOwnBytes) {
  const Tokenizer tokenizer = small_tokenizer("smollm");
  Engine engine(random_model("llama", DType::q8_0).open(), cpu());
  Batcher batcher(engine, tokenizer);
  // In a byte-level vocabulary this stands for the byte C3, which is half of a character.
  const TokenId half = tokenizer.find("\u00C3").value();
  batcher.submit({.prompt = {1}, .sampling = {.logit_bias = {{half, 100}}}});
  const BatchEvent event = batcher.step().back();
  ASSERT_EQ(event.tokens.size(), 1);
  EXPECT_EQ(event.tokens.front().token.bytes, "\xC3");
  EXPECT_EQ(event.text, "");
}

TEST(BatchingFaults, LogitsThatAreNotFiniteFailTheirRequestAloneAndItsPagesPoisonNobody) {
  constexpr TokenId bad = 99;
  GgufDraft draft = random_model("llama", DType::f32);
  ASSERT_EQ(draft.tensors.front().first, "token_embd.weight");
  copy(from_values(std::vector{NAN}, {1}), slice(draft.tensors.front().second, 0, bad, bad + 1));
  Engine solo(draft.open(), cpu());
  Served served(draft.open(), {.memory = {.sequences = 4, .cache_tokens = 256}, .chunk = 80});

  // The second takes the first's two good pages, which were computed in one step with the bad token.
  const GenerationRequest good{.prompt = random_tokens(70, 1), .max_tokens = 5, .logprobs = 1};
  const RequestId failing = served.submit({.prompt = joined(random_tokens(64, 1), Tokens(40, bad))}, 1);
  const RequestId beside = served.submit(good);
  served.finish();
  ASSERT_TRUE(served.records.at(failing).error);
  EXPECT_TRUE(throws<ValueError>([&] { std::rethrow_exception(served.records.at(failing).error); }, {"not finite"}));
  EXPECT_EQ(served.records.at(beside).cached_tokens, 64);
  EXPECT_TRUE(served.outcome(beside) == alone(solo, good));

  EXPECT_TRUE(served.serve({.prompt = Tokens(250, bad)}, 3).error);
  EXPECT_EQ(served.batcher.statistics().cached_pages, 0);
  EXPECT_TRUE(served.serve(good).choices.front() == alone(solo, good));
}

TEST_F(Batching, AStepThatFailsEndsItsRequestsAndTheQueueGoesOn) {
  FailingDevice device;
  Served served(checkpoint_, shared(1024, 1), {}, {}, device);
  const RequestId failing = served.submit(request(40, 10, 1));
  const RequestId queued = served.submit(request(40, 10, 1));
  served.step();
  device.fails_next = true;
  served.finish();
  ASSERT_TRUE(served.records.at(failing).error);
  EXPECT_TRUE(throws<DeviceError>([&] { std::rethrow_exception(served.records.at(failing).error); }));
  EXPECT_TRUE(served.outcome(queued) == alone(solo_, request(40, 10, 1)));
}

}  // namespace
}  // namespace treadle::test

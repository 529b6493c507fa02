// A reply from logits that the test makes up, so that no model is needed.

#include "engine/generation.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/errors.h"
#include "text/tokenizer_support.h"

namespace treadle::test {
namespace {

/// Accepts the same row at each step, and returns the text.
std::string run(Generation& generation, const std::vector<float>& logits) {
  std::string text;
  while (!generation.finish_reason()) {
    std::vector<float> row = logits;
    text += generation.accept(row);
  }
  return text;
}

class FourTokens : public testing::Test {
 protected:
  Generation reply(const GenerationRequest& request) {
    Generation generation(scheduler_, request, std::nullopt);
    run(generation, logits_);
    return generation;
  }

  Scheduler scheduler_{{.vocabulary = 4, .context = 300, .chunk = 8, .pages = {10}}};
  /// Their probabilities are 0.1, 0.2, 0.3 and 0.4.
  std::vector<float> logits_{0, std::log(2.0F), std::log(3.0F), std::log(4.0F)};
};

TEST_F(FourTokens, ABiasChangesTheChoiceAndNotItsLogProbability) {
  const Generation biased = reply(
      {.prompt = {0}, .max_tokens = 1, .sampling = {.temperature = 0, .logit_bias = {{1, 1}}}, .score_reply = true});
  EXPECT_EQ(biased.tokens(), Ids{1});
  EXPECT_NEAR(biased.scores().own.at(0), std::log(0.2), 1e-6);
  EXPECT_TRUE(biased.scores().likeliest.at(0).empty());
}

TEST_F(FourTokens, WhatIsRuledOutIsNeverChosen) {
  const SamplingOptions wild{.repetition_penalty = 2, .temperature = 3e38F, .logit_bias = {{3, kRuledOut}}};
  const Generation generation = reply({.prompt = {3}, .sampling = wild, .end_tokens = {2}, .ignore_eos = true});
  EXPECT_EQ(generation.finish_reason(), FinishReason::length);
  EXPECT_EQ(std::ranges::max(generation.tokens()), 1);
  EXPECT_TRUE(throws<LimitError>([&] { reply({.prompt = {0}, .end_tokens = {0, 1, 2, 3}, .ignore_eos = true}); },
                                 {"no token is left"}));
}

TEST_F(FourTokens, APromptIsScoredFromItsSecondTokenEvenWithNoReply) {
  const Generation echo = reply({.prompt = {1, 0, 2}, .max_tokens = 0, .logprobs = 1, .score_prompt = true});
  EXPECT_TRUE(echo.tokens().empty());
  EXPECT_EQ(echo.sequence().first_wanted, 0);
  ASSERT_EQ(echo.prompt_scores().own.size(), 2);
  EXPECT_NEAR(echo.prompt_scores().own[0], std::log(0.1), 1e-6);
  EXPECT_NEAR(echo.prompt_scores().own[1], std::log(0.3), 1e-6);
  EXPECT_EQ(echo.prompt_scores().likeliest[1].at(0).id, 3);
}

TEST(Generation, KeepsOnlyTheChosenSpecialTokensInItsTextAndNamesItsStop) {
  const Tokenizer tokenizer = small_tokenizer("smollm");
  const TokenId marker = tokenizer.find("<|im_start|>").value();
  Scheduler scheduler({.vocabulary = tokenizer.size(), .context = 32, .chunk = 8, .pages = {1}});
  std::vector<float> logits(tokenizer.size());
  logits[marker] = 100;
  Generation plain(scheduler, {.prompt = {5}, .max_tokens = 2}, tokenizer);
  EXPECT_EQ(run(plain, logits), "");
  Generation kept(scheduler, {.prompt = {5}, .stops = {"x", "><"}, .kept_special = {marker}}, tokenizer);
  EXPECT_EQ(run(kept, logits), "<|im_start|");
  EXPECT_EQ(kept.stop_string(), "><");
}

Ids guesses(PromptLookup& lookup, std::int64_t most, float least_chance) {
  const std::span<const TokenId> guessed = lookup.guess(most, least_chance);
  return {guessed.begin(), guessed.end()};
}

TEST(PromptLookup, CopiesAfterTheLongestMatchAndOnPastTheEnd) {
  PromptLookup lookup({1, 2, 3, 4, 9, 3, 5, 2, 3});
  EXPECT_EQ(guesses(lookup, 8, 0), (Ids{4, 9, 3, 5, 2, 3, 4, 9}));
  lookup.push(7);
  EXPECT_EQ(guesses(lookup, 8, 0), Ids());
}

TEST(PromptLookup, BacksOffWhileItIsWrongAndComesBackWhenItWouldBeRight) {
  PromptLookup lookup({});
  const auto push_row = [&](TokenId last) {
    lookup.push(last);
    for (const TokenId token : {1, 2, 3, 4}) lookup.push(token);
  };
  push_row(100);
  push_row(101);
  EXPECT_FALSE(guesses(lookup, 1, 0.3F).empty());
  for (TokenId last = 102; last < 120; ++last) push_row(last);
  EXPECT_TRUE(guesses(lookup, 1, 0.3F).empty());
  for (int row = 0; row < 4; ++row) push_row(50);
  EXPECT_EQ(guesses(lookup, 2, 0.3F), (Ids{50, 1}));
}

}  // namespace
}  // namespace treadle::test

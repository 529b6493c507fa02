#include "engine/sampler.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <set>

#include "io/json.h"
#include "support/errors.h"
#include "support/test_file.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

std::vector<TokenId> reply(const SamplingOptions& options, const std::vector<float>& logits,
                           const std::vector<TokenId>& prompt, std::size_t length) {
  Sampler sampler(options, std::ssize(logits), prompt);
  std::vector<TokenId> tokens(length);
  for (TokenId& token : tokens) {
    std::vector<float> row = logits;
    token = sampler.sample(row);
  }
  return tokens;
}

std::set<TokenId> reachable(const SamplingOptions& options, const std::vector<float>& logits) {
  const std::vector<TokenId> tokens = reply(options, logits, {}, 300);
  return {tokens.begin(), tokens.end()};
}

TEST(Sampler, DrawsWhatTransformersDistributionsGive) {
  const JsonValue fixture = JsonValue::read(test_file("engine/fixtures/sampling.json"));
  ASSERT_FALSE(fixture.at("cases").elements().empty());
  for (const JsonValue& test : fixture.at("cases").elements()) {
    const JsonValue given = test.at("options");
    const SamplingOptions options{.repetition_penalty = given.get_or("repetition_penalty", 1.0F),
                                  .frequency_penalty = given.get_or("frequency_penalty", 0.0F),
                                  .presence_penalty = given.get_or("presence_penalty", 0.0F),
                                  .temperature = given.get_or("temperature", 1.0F),
                                  .top_k = given.get_or("top_k", 0),
                                  .top_p = given.get_or("top_p", 1.0F),
                                  .min_p = given.get_or("min_p", 0.0F),
                                  .seed = static_cast<std::uint64_t>(fixture.get<int>("seed")),
                                  .choice = static_cast<std::uint64_t>(given.get_or("choice", 0))};
    const auto expected = test.get<std::vector<int>>("reply");
    EXPECT_EQ(reply(options, fixture.get<std::vector<float>>("logits"), fixture.get<std::vector<int>>("prompt"),
                    expected.size()),
              expected)
        << given.dump();
  }
}

TEST(Sampler, FrequenciesFollowTheProbabilities) {
  const std::array<double, 4> probabilities{0.5, 0.05, 0.3, 0.15};
  std::vector<float> logits(probabilities.size());
  for (std::size_t i = 0; i < logits.size(); ++i) logits[i] = static_cast<float>(std::log(probabilities[i]));
  constexpr int draws = 20000;
  std::array<int, 4> over_positions{};
  std::array<int, 4> over_seeds{};
  for (const TokenId token : reply({}, logits, {}, draws)) ++over_positions.at(token);
  for (std::uint64_t seed = 0; seed < draws; ++seed) ++over_seeds.at(reply({.seed = seed}, logits, {}, 1)[0]);
  for (std::size_t i = 0; i < logits.size(); ++i) {
    const double four_deviations = 4 * std::sqrt(draws * probabilities[i] * (1 - probabilities[i]));
    EXPECT_NEAR(over_positions[i], draws * probabilities[i], four_deviations);
    EXPECT_NEAR(over_seeds[i], draws * probabilities[i], four_deviations);
  }
}

TEST(Sampler, AReplyThatResumesFromItsOwnTokensGoesOnAlike) {
  const std::vector<float> logits(50);
  const std::vector<TokenId> whole = reply({.seed = 9}, logits, {}, 20);
  EXPECT_EQ(reply({.seed = 9}, logits, {whole.begin(), whole.begin() + 8}, 12),
            std::vector(whole.begin() + 8, whole.end()));
}

TEST(Sampler, TiesGoToTheLowerId) {
  const std::vector<float> logits{0, 2, 2, 2, 2, -1};
  EXPECT_EQ(reachable({.temperature = 0}, logits), std::set<TokenId>({1}));
  EXPECT_EQ(reachable({.top_k = 2}, logits), std::set<TokenId>({1, 2}));
  EXPECT_EQ(reachable({.top_p = 0.6F}, logits), std::set<TokenId>({1, 2, 3}));
}

TEST(Sampler, ExtremeOptionsStillLeaveTheLikeliestToken) {
  const std::vector<float> logits{-3e38F, 1, 3e38F, 2};
  for (const SamplingOptions& options : {SamplingOptions{.temperature = 1e-44F},
                                         {.top_p = 0},
                                         {.min_p = 1},
                                         {.repetition_penalty = 0.01F},
                                         {.top_k = 1, .top_p = 0, .min_p = 1}}) {
    EXPECT_EQ(reachable(options, logits), std::set<TokenId>({2}));
  }
  EXPECT_EQ(reachable({.top_p = 0}, {5, 5, 5}), std::set<TokenId>({0}));
}

TEST(Sampler, OptionsOutOfRangeAreNamed) {
  EXPECT_TRUE(throws<ValueError>([] { check_sampling({.temperature = NAN}); }, {"temperature"}));
  EXPECT_TRUE(throws<ValueError>([] { check_sampling({.top_k = -1}); }, {"top-k"}));
  EXPECT_TRUE(throws<ValueError>([] { check_sampling({.top_p = 1.5F}); }, {"top-p", "1.5"}));
  EXPECT_TRUE(throws<ValueError>([] { check_sampling({.repetition_penalty = 0}); }, {"repetition"}));
}

TEST(Logits, KlDivergenceHasItsDirection) {
  // p = (1/2, 1/2) and q = (1/4, 3/4), each shifted by a constant.
  const std::vector<float> p{7, 7};
  const std::vector<float> q{-2, -2 + std::log(3.0F)};
  EXPECT_NEAR(kl_divergence(p, q), 0.5 * std::log(2.0) + 0.5 * std::log(2.0 / 3), 1e-6);
  EXPECT_NEAR(kl_divergence(q, p), 0.25 * std::log(0.5) + 0.75 * std::log(1.5), 1e-6);
}

}  // namespace
}  // namespace treadle::test

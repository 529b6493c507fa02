// Published weights, against what tests/oracles/real_models.py and real_t5.py recorded from float32 transformers.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "engine/generation.h"
#include "hub/hub.h"
#include "io/json.h"
#include "support/model_runs.h"
#include "support/test_file.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

constexpr double kTolerance = 1e-3;
constexpr std::int64_t kLikeliest = 3;

/// Both return the largest error in a log-probability.
double check_prompt_logprobs(Engine& engine, const JsonValue& expected) {
  const auto prompt = expected.get<std::vector<int>>("prompt");
  const auto logprobs = expected.get<std::vector<double>>("prompt_logprobs");
  const std::vector<float> logits = logits_of(engine, prompt);
  const std::int64_t vocabulary = engine.limits().vocabulary;
  double largest = 0;
  for (std::size_t position = 0; position + 1 < prompt.size(); ++position) {
    const std::span<const float> row = std::span(logits).subspan(position * vocabulary, vocabulary);
    largest = std::max(largest, std::abs(row[prompt[position + 1]] - log_sum_exp(row) - logprobs.at(position)));
  }
  return largest;
}

double check_greedy_reply(Engine& engine, const JsonValue& expected) {
  const auto ids = expected.get<std::vector<int>>("likeliest");
  // More are recorded than are compared, since near ties may change places.
  Generation generation(engine.scheduler(),
                        {.prompt = expected.get<std::vector<int>>("prompt"),
                         .max_tokens = std::ssize(ids) / kLikeliest,
                         .sampling = {.temperature = 0},
                         .logprobs = 2 * kLikeliest},
                        std::nullopt);
  while (!generation.finish_reason()) {
    if (!engine.step().empty()) generation.accept(engine.logits(0));
  }

  const auto logprobs = expected.get<std::vector<double>>("likeliest_logprobs");
  std::vector<TokenId> greedy;
  double largest = 0;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (i % kLikeliest == 0) greedy.push_back(ids[i]);
    const std::vector<ScoredToken>& step = generation.scores().likeliest.at(i / kLikeliest);
    const auto found = std::find_if(step.begin(), step.end(), [&](ScoredToken token) { return token.id == ids[i]; });
    largest = found == step.end() ? INFINITY : std::max(largest, std::abs(found->score - logprobs[i]));
  }
  EXPECT_EQ(generation.tokens(), greedy);
  return largest;
}

class RealModel : public testing::TestWithParam<std::string> {};

TEST_P(RealModel, AgreesWithTransformers) {
  std::filesystem::path folder;
  try {
    folder = resolve_model(GetParam(), ModelFiles::all);
  } catch (const Error& error) {
    GTEST_SKIP() << GetParam() << " is not to be had: " << error.what();
  }
  Engine engine(Checkpoint(folder), cpu(), {.memory = {.kv_type = DType::f32, .context = 1024}});
  const bool is_t5 = engine.limits().start_token.has_value();
  const JsonValue fixture =
      JsonValue::read(test_file("models/fixtures") / (is_t5 ? "real_t5.json" : "real_models.json"));
  std::size_t longest = 0;
  for (const JsonValue& expected : fixture.at(GetParam()).elements()) {
    const std::size_t length = expected.at("prompt").elements().size();
    const double error =
        std::max(is_t5 ? 0 : check_prompt_logprobs(engine, expected), check_greedy_reply(engine, expected));
    std::printf("a prompt of %zu tokens: log-probabilities differ by at most %.1e\n", length, error);
    EXPECT_LT(error, kTolerance);
    longest = std::max(longest, length);
  }
  EXPECT_GT(longest, 500);
}

INSTANTIATE_TEST_SUITE_P(Each, RealModel,
                         testing::Values("HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2",
                                         "google/flan-t5-small", "google-t5/t5-small"));

}  // namespace
}  // namespace treadle::test

// Random models that embed or rank, against what tests/oracles/embedding_models.py recorded.

#include <gtest/gtest.h>

#include <cmath>

#include "core/counters.h"
#include "support/embedding_runs.h"
#include "support/errors.h"
#include "support/resource_cap.h"

namespace treadle::test {
namespace {

class SmallEmbedder : public testing::TestWithParam<std::string> {
 protected:
  EmbeddingInput first_tokens(std::size_t count) const {
    EmbeddingInput input = recorded_input(folder_);
    input.tokens.resize(count);
    input.segments.resize(count);
    return input;
  }

  std::filesystem::path folder_ = small_embedder(GetParam());
  Checkpoint checkpoint_{folder_};
};

TEST_P(SmallEmbedder, GivesTheStatesOfTransformers) {
  std::vector<Device*> devices{&open_device("reference")};
  for (const std::string& isa : cpu_instruction_sets()) devices.push_back(&open_device("cpu", {.isa = isa}));
  for (Device* device : devices) {
    SCOPED_TRACE(describe(*device).description);
    expect_recorded_states(folder_, checkpoint_, *device);
    expect_recorded_states(folder_, Checkpoint(folder_ / "model.gguf"), *device);
  }
}

TEST_P(SmallEmbedder, GivesATextTheSameBitsHoweverItIsRun) {
  EmbeddingInput b = first_tokens(29);
  b.tokens.front() = 52;
  for (const Pooling pooling : {Pooling::mean, Pooling::cls, Pooling::last}) {
    Embedder alone(checkpoint_, open_device("cpu", {.threads = 1}), {}, pooling);
    for (const std::size_t length : {1, 2, 7, 40}) {
      SCOPED_TRACE(length);
      EmbeddingInput a = first_tokens(length);
      std::ranges::reverse(a.tokens);
      const std::vector<float> expected = embed_all(alone, {a}).at(0);
      EXPECT_EQ(embed_all(alone, {a, b}).at(0), expected);
      EXPECT_EQ(embed_all(alone, {b, a}).at(1), expected);
      EXPECT_NE(embed_all(alone, {b}).at(0), expected);
      for (const EngineOptions& options : std::vector<EngineOptions>{
               {.chunk = 1}, {.chunk = 35}, {.execution = Execution::eager}, {.execution = Execution::unfused}}) {
        Embedder other(checkpoint_, open_device("cpu", {.threads = 3}), options, pooling);
        EXPECT_EQ(embed_all(other, {b, b, a, b}).at(2), expected);
      }
    }
  }
}

TEST(RankingHead, IsReadFromWhatLlamaCppConvertedIfThatIsWhole) {
  const auto outputs = [](const std::string& name, const char* file) {
    Embedder embedder(Checkpoint(small_embedder(name) / file), cpu(), {}, Pooling::rank);
    return embed_all(embedder, {recorded_input(small_embedder(name))}).at(0);
  };
  EXPECT_EQ(outputs("distilbert-classifier", "model.gguf"), outputs("distilbert-classifier", ""));
  // Such a file does not say that a sigmoid follows.
  EXPECT_NEAR(1 / (1 + std::exp(-outputs("roberta-ranker", "model.gguf").at(0))), outputs("roberta-ranker", "").at(0),
              1e-6);
  EXPECT_TRUE(throws<UnsupportedError>([&] { outputs("bert-ranker", "model.gguf"); }, {"lacks the pooler"}));
}

INSTANTIATE_TEST_SUITE_P(Each, SmallEmbedder, testing::ValuesIn(small_embedders()), [](const auto& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

class PlainEncoder : public testing::Test {
 protected:
  Embedder embedder(Pooling pooling, const EngineOptions& options = {}) const {
    return {checkpoint_, cpu(), options, pooling};
  }

  static EmbeddingInput text_of(std::size_t length) { return {std::vector<TokenId>(length, 9)}; }

  Checkpoint checkpoint_{small_embedder("bert-ranker")};
  std::int64_t width_ = checkpoint_.config().width;
};

TEST_F(PlainEncoder, TakesClsAndLastFromTheEndsOfEachText) {
  const std::vector<EmbeddingInput> inputs{text_of(5), text_of(12), text_of(3)};
  const auto all = [&](Pooling pooling) {
    Embedder made = embedder(pooling);
    return embed_all(made, inputs);
  };
  const auto states = all(Pooling::none);
  for (std::size_t text = 0; text < inputs.size(); ++text) {
    EXPECT_EQ(all(Pooling::cls)[text], std::vector(states[text].begin(), states[text].begin() + width_));
    EXPECT_EQ(all(Pooling::last)[text], std::vector(states[text].end() - width_, states[text].end()));
  }
}

TEST_F(PlainEncoder, StepsOverAChunkOfTextsOrOneLongerText) {
  Embedder made = embedder(Pooling::mean, {.chunk = 16});
  const std::vector<EmbeddingInput> inputs{text_of(9), text_of(7), text_of(1), text_of(40), text_of(2)};
  EXPECT_EQ(made.step(inputs).size(), 2);
  EXPECT_EQ(made.step(std::span(inputs).subspan(2)).size(), 1);
  EXPECT_EQ(made.step(std::span(inputs).subspan(3)).size(), 1);
  EXPECT_TRUE(made.step({}).empty());
}

TEST_F(PlainEncoder, StepsOverAtMost256Texts) {
  const ResourceCap cap;
  const std::vector<EmbeddingInput> inputs(257, text_of(1));
  EXPECT_EQ(embedder(Pooling::mean, {.chunk = 512}).step(inputs).size(), 256);
}

TEST_F(PlainEncoder, TracesOnceForEachBucket) {
  Embedder made = embedder(Pooling::mean);
  const std::int64_t before = counters().traces;
  embed_all(made, {text_of(9), text_of(20), text_of(3)});
  embed_all(made, {text_of(1), text_of(2), text_of(3), text_of(11)});
  EXPECT_EQ(counters().traces, before + 1);
}

TEST_F(PlainEncoder, GivesZerosForATextOfNoTokens) {
  Embedder made = embedder(Pooling::mean);
  const auto results = embed_all(made, {text_of(0), text_of(4), text_of(0)});
  EXPECT_EQ(results.at(2), std::vector<float>(width_));
  EXPECT_EQ(results.at(1), embed_all(made, {text_of(4)}).at(0));
  EXPECT_EQ(embed_all(made, {text_of(0)}).at(0), results.at(0));
}

TEST_F(PlainEncoder, RefusesABadInputAndGoesOn) {
  const ResourceCap cap;
  Embedder made = embedder(Pooling::mean, {.memory = {.context = 20}});
  EXPECT_TRUE(throws<LimitError>([&] { embed_all(made, {text_of(21)}); }, {"21 tokens", "takes 20"}));
  EXPECT_TRUE(throws<IndexError>([&] { embed_all(made, {{.tokens = {1, 53}}}); }, {"53"}));
  EXPECT_TRUE(throws<IndexError>([&] { embed_all(made, {{{1, 2}, {0, 2}}}); }, {"segment 2"}));
  EXPECT_EQ(embed_all(made, {text_of(20)}).at(0).size(), width_);
  EXPECT_TRUE(throws<LimitError>([&] { embedder(Pooling::mean, {.memory = {.context = 57}}); }, {"56", "57"}));
}

}  // namespace
}  // namespace treadle::test

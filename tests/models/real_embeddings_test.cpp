// Published weights, against what tests/oracles/real_embeddings.py recorded from sentence-transformers.

#include <gtest/gtest.h>

#include <cmath>
#include <cstdio>
#include <numeric>

#include "hub/hub.h"
#include "support/embedding_runs.h"
#include "text/tokenizer/load.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

double dot(const std::vector<float>& a, const std::vector<float>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus<>(), std::multiplies<double>());
}

class PublishedModel : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      folder_ = resolve_model(GetParam(), ModelFiles::all);
    } catch (const Error& error) {
      GTEST_SKIP() << GetParam() << " is not to be had: " << error.what();
    }
  }

  std::vector<std::vector<float>> results(std::optional<Pooling> pooling, const EngineOptions& options = {}) const {
    Embedder embedder(Checkpoint(folder_), cpu(), options, pooling);
    const EmbeddingText maker(*load_tokenizer(folder_), embedder.modules(), {.truncate = true});
    std::vector<EmbeddingInput> inputs;
    for (const std::string& text : recorded_.get<std::vector<std::string>>("texts")) {
      inputs.push_back(pooling ? maker.pair(recorded_.get<std::string>("query"), text) : maker.text(text));
    }
    EXPECT_GT(inputs.back().truncated, 0);
    return embed_all(embedder, inputs);
  }

  /// Also expects the same lengths.
  double least_cosine(const EngineOptions& options, double length_tolerance) const {
    const auto ours = results({}, options);
    const std::vector<JsonValue> theirs = recorded_.at(GetParam()).elements();
    double least = 1;
    for (std::size_t text = 0; text < theirs.size(); ++text) {
      const auto expected = theirs[text].as<std::vector<float>>();
      if (ours.at(text).size() != expected.size()) return -1;
      const double our_length = std::sqrt(dot(ours[text], ours[text]));
      const double length = std::sqrt(dot(expected, expected));
      EXPECT_NEAR(our_length / length, 1, length_tolerance) << text;
      least = std::min(least, dot(ours[text], expected) / our_length / length);
    }
    std::printf("the least cosine is %.8f\n", least);
    return least;
  }

  std::filesystem::path folder_;
  JsonValue recorded_ = JsonValue::read(test_file("models/fixtures/real_embeddings.json"));
};

using RealEmbedder = PublishedModel;
using RealRanker = PublishedModel;

TEST_P(RealEmbedder, AgreesWithSentenceTransformers) { EXPECT_GE(least_cosine({}, 1e-3), 0.99999); }

TEST_P(RealEmbedder, StaysCloseWithEightBitWeights) {
  EXPECT_GE(least_cosine({.memory = {.weight_type = DType::q8_0}}, 2e-2), 0.999);
}

TEST_P(RealRanker, AgreesWithSentenceTransformers) {
  const auto ours = results(Pooling::rank);
  const auto theirs = recorded_.get<std::vector<float>>(GetParam());
  ASSERT_EQ(ours.size(), theirs.size());
  float largest = 0;
  for (std::size_t text = 0; text < ours.size(); ++text) {
    largest = std::max(largest, std::abs(ours[text].at(0) - theirs[text]));
  }
  std::printf("scores differ by at most %.1e\n", largest);
  EXPECT_LT(largest, 1e-3);
}

INSTANTIATE_TEST_SUITE_P(Each, RealEmbedder,
                         testing::Values("sentence-transformers/all-MiniLM-L6-v2",
                                         "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
                                         "intfloat/e5-small-v2"));
INSTANTIATE_TEST_SUITE_P(Each, RealRanker, testing::Values("cross-encoder/ms-marco-MiniLM-L6-v2"));

}  // namespace
}  // namespace treadle::test

#include <cmath>

#include "api/small_models.h"

namespace treadle::test {
namespace {

using Texts = std::vector<std::string>;

void expect_rows(const std::vector<std::vector<float>>& vectors, const JsonValue& expected) {
  const std::vector<JsonValue> rows = expected.elements();
  ASSERT_EQ(vectors.size(), rows.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const auto values = rows[row].as<std::vector<float>>();
    ASSERT_EQ(vectors[row].size(), values.size());
    for (std::size_t at = 0; at < values.size(); ++at) EXPECT_NEAR(vectors[row][at], values[at], 1e-3) << row;
  }
}

TEST(Embed, AgreesWithSentenceTransformers) {
  const CapturedLog log;
  const Model model(embedder(), {.threads = 1, .chunk = 20});
  const JsonValue expected = recorded(embedder());
  const auto texts = expected.get<Texts>("texts");
  EXPECT_EQ(model.info().task, Task::embed);
  EXPECT_EQ(model.info().dimensions, 7);
  expect_rows(model.embed(texts, {.truncate = true}), expected.at("embeddings"));
  EXPECT_EQ(log.lines, Texts{"1 of 7 texts were cut to 44 tokens"});
  expect_rows(model.embed(texts, {.prompt_name = "query", .truncate = true}), expected.at("query_embeddings"));
  EXPECT_TRUE(model.embed({}).empty());
}

TEST(Embed, TakesAPromptAPoolingAndALengthOfOne) {
  const std::string folder = fixture("embedding/bert-ranker");
  const Model model(folder, {.task = Task::embed, .threads = 1, .pooling = "cls"});
  const Texts loom{"loom"};
  EXPECT_EQ(model.embed(loom, {.prompt = "the "}), model.embed(Texts{"the loom"}));
  EXPECT_NE(model.embed(loom), Model(folder, {.task = Task::embed, .threads = 1, .pooling = "last"}).embed(loom));

  const std::vector<float> plain = model.embed(loom).at(0);
  const std::vector<float> unit = model.embed(loom, {.normalize = true}).at(0);
  double squares = 0;
  for (const float value : plain) squares += value * value;
  ASSERT_GT(squares, 2);
  for (std::size_t at = 0; at < plain.size(); ++at) EXPECT_NEAR(unit.at(at), plain[at] / std::sqrt(squares), 1e-6);
}

TEST(Embed, NamesTheTextAtFault) {
  const Model model(embedder(), {.threads = 1});
  const auto texts = recorded(embedder()).get<Texts>("texts");
  EXPECT_TRUE(throws<LimitError>([&] { model.embed(texts); }, {"index 6", "44", "truncate"}));
  EXPECT_TRUE(throws<FormatError>([&] { model.embed(Texts{"a", "\xFF"}); }, {"index 1", "UTF-8"}));
  EXPECT_TRUE(throws<ValueError>([&] { model.embed(texts, {.prompt_name = "q"}); }, {"passage, query"}));
  EXPECT_TRUE(throws<ValueError>([&] { model.embed(texts, {.prompt = "", .prompt_name = "query"}); }, {"not both"}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { model.rerank("a", texts); }, {"not to rerank"}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { Model(embedder(), {.pooling = "none"}); }, {"does not pool"}));
}

TEST(Rerank, AgreesWithSentenceTransformers) {
  const CapturedLog quiet;
  const Model model(reranker(), {.threads = 1});
  const JsonValue expected = recorded(reranker());
  const auto texts = expected.get<Texts>("texts");
  const auto scores = expected.get<std::vector<float>>("scores");
  const std::vector<Ranked> ranking = model.rerank(expected.get<std::string>("query"), texts, {.truncate = true});
  ASSERT_EQ(ranking.size(), scores.size());
  for (const auto& [index, score] : ranking) EXPECT_NEAR(score, scores.at(index), 1e-3);
  EXPECT_TRUE(std::ranges::is_sorted(ranking, std::greater(), &Ranked::score));
  EXPECT_TRUE(throws<ValueError>([&] { model.rerank("a", texts, {.normalize = true}); }, {"normalize"}));
}

}  // namespace
}  // namespace treadle::test

#include <fstream>

#include "api/small_models.h"

namespace treadle::test {
namespace {

std::vector<JsonValue> lines_of(const std::filesystem::path& path) {
  std::vector<JsonValue> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(JsonValue::parse(line, path));
  return lines;
}

std::vector<std::int64_t> flat(const std::vector<Offsets>& offsets) {
  std::vector<std::int64_t> all;
  for (const auto& [begin, end] : offsets) all.insert(all.end(), {std::int64_t(begin), std::int64_t(end)});
  return all;
}

TEST(Tokenize, GivesTheOffsetsOfTheTokenizersPackage) {
  int compared = 0;
  for (const auto& folder : std::filesystem::directory_iterator(test_file("text/tokenizers"))) {
    const Model model(folder.path().native(), {.task = Task::tokenize});
    const std::vector<JsonValue> cases = lines_of(folder.path() / "cases.jsonl");
    const std::vector<JsonValue> offsets = lines_of(test_file("api/offsets") / folder.path().filename() += ".jsonl");
    ASSERT_EQ(offsets.size(), cases.size()) << folder;
    for (std::size_t at = 0; at < cases.size(); ++at) {
      const auto text = cases[at].get<std::string>("text");
      const Tokens tokens = model.tokenize(text, {.add_special = false});
      EXPECT_EQ(tokens.ids, cases[at].get<std::vector<int>>("ids"));
      if (offsets[at].is_null()) continue;
      EXPECT_EQ(flat(tokens.offsets), offsets[at].as<std::vector<std::int64_t>>()) << folder << ' ' << text;
      ++compared;
    }
  }
  EXPECT_GT(compared, 1000);
}

TEST(Tokenize, GivesItsOwnTokensNoBytes) {
  const Model model(test_file("text/tokenizers/bert_uncased").native(), {.task = Task::tokenize});
  EXPECT_EQ(model.tokenize(" Café").offsets, (std::vector<Offsets>{{0, 0}, {1, 6}, {0, 0}}));
  EXPECT_EQ(model.tokenize("").offsets, (std::vector<Offsets>{{0, 0}, {0, 0}}));
}

TEST(Tokenize, StepsOverACharacterThatHasNoToken) {
  const CapturedLog log;
  const Tokens tokens = Model(chat_model(), {.task = Task::tokenize}).tokenize("aéb");
  EXPECT_EQ(tokens.offsets, (std::vector<Offsets>{{0, 1}, {3, 4}}));
  EXPECT_EQ(log.lines.size(), 1U);
}

TEST(Tokenize, ReadsAndWritesSpecialTokensAsAsked) {
  const Model model(chat_model(), {.task = Task::tokenize});
  const std::vector<Token> ids = model.tokenize("a<end>").ids;
  EXPECT_EQ(ids, (std::vector<Token>{2, kEnd}));
  EXPECT_EQ(model.tokenize("a<end>", {.parse_special = false}).ids.size(), 6U);
  EXPECT_EQ(model.detokenize(ids), "a<end>");
  EXPECT_EQ(model.detokenize(ids, true), "a");
  EXPECT_TRUE(throws<FormatError>([&] { model.tokenize("a\xFF"); }, {"offset 1"}));
  EXPECT_TRUE(throws<IndexError>([&] { model.detokenize(std::vector<Token>{53}); }, {"53"}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { model.generate("a"); }, {"loaded to tokenize, not to generate"}));
}

TEST(Template, KeepsAQuotedMarkerAsText) {
  const Model model(chat_model(), {.task = Task::tokenize});
  Chat chat{.messages = {{"user", "say <end>"}}};
  const Prompt prompt = model.apply_template(chat);
  EXPECT_EQ(prompt.text, "<s>user:say <end><end>assistant:");
  EXPECT_EQ(prompt.tokens.front(), kStart);
  EXPECT_EQ(std::ranges::count(prompt.tokens, kEnd), 1);
  chat.parse_special = true;
  EXPECT_EQ(std::ranges::count(model.apply_template(chat).tokens, kEnd), 2);
}

TEST(Template, TakesToolsCallsAndVariables) {
  const Model model(chat_model(), {.task = Task::tokenize});
  const Chat chat{.messages = {{.role = "assistant", .tool_calls = {{"7", "add", R"({"a":1.5})"}}},
                               {.role = "tool", .content = "2", .tool_call_id = "7"}},
                  .tools = R"([{"type": "function", "function": {"name": "add"}}])",
                  .json = R"({"add_generation_prompt": false, "chat_template_kwargs": {"note": "n"}})"};
  EXPECT_EQ(
      model.apply_template(chat).text,
      R"(<s>use add.assistant:<tool_call>{"name": "add", "arguments": {"a": 1.5}}</tool_call><end>tool7:2<end>n)");
  EXPECT_EQ(model.apply_template({.json = R"({"messages": [{"role": "user", "content": "hi"}]})"}).text,
            "<s>user:hi<end>assistant:");
}

TEST(Template, RefusesWhatItWouldDrop) {
  const Model model(chat_model(), {.task = Task::tokenize});
  const std::vector<Message> hello{{"user", "hi"}};
  const auto applying = [&](const Chat& chat) { return [=] { model.apply_template(chat); }; };
  EXPECT_TRUE(throws<ValueError>(applying({}), {"at least one message"}));
  EXPECT_TRUE(throws<ValueError>(applying({{{"robot", "hi"}}}), {"messages[0].role"}));
  EXPECT_TRUE(throws<FormatError>(applying({{{"user", "hi"}, {"user", "\xC3"}}}), {"messages[1]", "UTF-8"}));
  EXPECT_TRUE(throws<FormatError>(applying({hello, R"([], "tool_choice": "none")"}), {"tools", "not valid JSON"}));
  EXPECT_TRUE(throws<ValueError>(applying({hello, "", R"({"temperature": 0})"}), {"temperature is not one of"}));
  EXPECT_TRUE(throws<ValueError>(applying({hello, "", R"({"messages": []})"}), {"messages are given twice"}));
}

TEST(Template, ThatIsBrokenOrAbsentStopsOnlyAChat) {
  const ScratchFolder folder;
  const Model model(write_chat_model(folder, "{% if %}"), {.threads = 1});
  EXPECT_EQ(model.generate("a", sampled(2)).tokens.size(), 2U);
  EXPECT_TRUE(throws<FormatError>([&] { model.chat({{{"user", "hi"}}}); }, {"chat_template.jinja"}));

  const Model plain(embedder(), {.task = Task::tokenize});
  EXPECT_FALSE(plain.info().has_chat_template);
  EXPECT_TRUE(throws<UnsupportedError>([&] { plain.apply_template({{{"user", "hi"}}}); }, {"no chat template"}));
}

}  // namespace
}  // namespace treadle::test

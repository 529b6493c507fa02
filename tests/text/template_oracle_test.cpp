// Holds the output to what transformers gives, as recorded by tests/oracles/template_fixtures.py.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/environment.h"
#include "base/files.h"
#include "support/test_file.h"
#include "text/template_support.h"

namespace treadle::test {
namespace {

JsonValue fixture(const std::string& name) { return JsonValue::read(test_file("text/templates/" + name)); }

/// 64-bit FNV-1a.
std::string fingerprint(std::string_view text) {
  std::uint64_t state = 0xCBF29CE484222325;
  for (const char byte : text) state = (state ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  return fmt::format("{:016x}", state);
}

TEST(TemplateLanguage, RendersAndRaisesAsTransformersDoes) {
  const JsonValue corpus = fixture("language.json");
  const std::string request = corpus.at("request").dump();
  const std::vector<JsonValue> cases = corpus.at("cases").elements();
  ASSERT_FALSE(cases.empty());
  for (const JsonValue& entry : cases) {
    const auto source = entry.get<std::string>("template");
    const auto expected = entry.find<std::string>("output");
    try {
      EXPECT_EQ(render(source, request).text, expected.value_or("(an error)")) << source;
    } catch (const Error& error) {
      EXPECT_FALSE(expected) << source << "\n" << error.what();
    }
  }
}

class PublishedTemplates : public testing::Test {
 protected:
  void SetUp() override {
    const std::optional<std::string> data = environment("TREADLE_TEST_DATA");
    if (!data) GTEST_SKIP() << "TREADLE_TEST_DATA is not set";
    folder = std::filesystem::path(*data) / "templates";
    ASSERT_FALSE(cases.empty());
  }

  ChatTemplate open(const JsonValue& entry) const {
    const auto name = entry.get<std::string>("file");
    const std::string source = read_file(folder / name);
    EXPECT_EQ(fingerprint(source), entry.get<std::string>("source")) << name << " has changed since it was recorded";
    return ChatTemplate(source, name);
  }

  std::filesystem::path folder;
  JsonValue recorded = fixture("published.json");
  std::vector<JsonValue> cases = recorded.at("cases").elements();
};

TEST_F(PublishedTemplates, RenderAndRaiseAsInTransformers) {
  for (const JsonValue& entry : cases) {
    const ChatTemplate chat = open(entry);
    for (const auto& [name, request] : recorded.at("requests").members()) {
      SCOPED_TRACE(entry.get<std::string>("file") + ", " + name);
      const auto expected = entry.at("outputs").get<std::string>(name);
      try {
        const std::string prompt = chat.render(request.json(), oracle_defaults()).text;
        EXPECT_EQ(fingerprint(prompt), expected) << prompt;
      } catch (const ValueError& error) {
        EXPECT_EQ(expected, "raises") << error.what();
      }
    }
  }
}

TEST_F(PublishedTemplates, MarkEveryQuotedMarkerAndNoneOfTheirOwn) {
  constexpr std::string_view quoted = "<|quoted|>";
  for (const JsonValue& entry : cases) {
    const ChatTemplate chat = open(entry);
    int quotations = 0;
    for (const auto& [name, request] : recorded.at("requests").members()) {
      if (entry.at("outputs").get<std::string>(name) == "raises") continue;
      const MarkedText prompt = chat.render(request.json(), oracle_defaults());
      SCOPED_TRACE(show_marks(prompt));
      std::vector<bool> is_users(prompt.text.size());
      for (const auto& [begin, end] : prompt.user_ranges) std::fill_n(is_users.begin() + begin, end - begin, true);

      for (std::size_t begin = prompt.text.find("<|"); begin != std::string::npos;
           begin = prompt.text.find("<|", begin + 1)) {
        const std::string marker = prompt.text.substr(begin, prompt.text.find("|>", begin) + 2 - begin);
        const auto marked = std::count(is_users.begin() + begin, is_users.begin() + begin + marker.size(), true);
        EXPECT_EQ(marked, marker == quoted ? marker.size() : 0) << marker;
        quotations += marker == quoted ? 1 : 0;
      }
    }
    EXPECT_GT(quotations, 0) << entry.get<std::string>("file");
  }
}

TEST_F(PublishedTemplates, TakeTenThousandMessagesWithinTheBudget) {
  const std::string content(200, 'x');
  std::vector<ChatMessage> messages;
  for (int index = 0; index <= 10'000; ++index) messages.push_back({index % 2 == 0 ? "user" : "assistant", content});
  std::string request = R"({"tools": [], "messages": [)";
  for (const auto& [role, text] : messages) request += fmt::format(R"({{"role": "{}", "content": "{}"}},)", role, text);
  request.back() = ']';
  const JsonValue parsed = JsonValue::parse(request + "}", "request");
  for (const JsonValue& entry : cases) {
    EXPECT_EQ(open(entry).render(parsed.json(), oracle_defaults()).user_ranges.size(), messages.size())
        << entry.get<std::string>("file");
  }
}

}  // namespace
}  // namespace treadle::test

#include <algorithm>
#include <cctype>
#include <future>

#include "support/errors.h"
#include "support/resource_cap.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer_support.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

class EveryTokenizer : public testing::TestWithParam<std::string> {
 protected:
  /// The others do not give back white space, or a character that has no token.
  bool lossless() const {
    return std::holds_alternative<BpeSpec>(tokenizer.spec().model) && GetParam() != "added_tokens" &&
           GetParam() != "splits";
  }

  const Tokenizer tokenizer = small_tokenizer(GetParam());
  const std::vector<JsonValue> cases = read_json_lines(tokenizer_folder(GetParam()) / "cases.jsonl");
};

INSTANTIATE_TEST_SUITE_P(Small, EveryTokenizer,
                         testing::Values("gpt2", "smollm", "llama3", "qwen", "qwen35", "tekken", "phi4", "llama2",
                                         "mistral", "gemma", "neox", "added_tokens", "splits", "roberta",
                                         "bert_uncased", "bert_cased", "plain_words", "t5", "xlm_roberta"),
                         [](const auto& each) { return each.param; });

TEST_P(EveryTokenizer, AgreesWithTheTokenizersPackage) {
  ASSERT_GT(cases.size(), 50U);
  for (const JsonValue& expected : cases) {
    const auto text = expected.get<std::string>("text");
    const auto ids = expected.get<Ids>("ids");
    SCOPED_TRACE(text);
    EXPECT_EQ(tokenizer.encode(text, kBare), ids);
    EXPECT_EQ(tokenizer.encode(text, kPlain), expected.get_or("unparsed", ids));
    EXPECT_EQ(tokenizer.decode(ids), expected.get<std::string>("decoded"));
    if (expected.contains("skipped")) {
      EXPECT_EQ(tokenizer.decode(ids, {.skip_special = true}), expected.get<std::string>("skipped"));
    } else {
      EXPECT_EQ(tokenizer.encode(text), expected.get_or("surrounded", ids));
    }
  }
}

// Quadratic work would take minutes here, and recursion would overflow the stack.
TEST_P(EveryTokenizer, TakesLongRunsOfOneCharacter) {
  for (const char character : {'a', ' ', '.', '\n', '1', '<'}) {
    const std::string text(131072, character);
    const std::string decoded = tokenizer.decode(tokenizer.encode(text, kBare));
    const bool one_word = GetParam() == "plain_words" ? character > ' ' : std::isalnum(character) != 0;
    if (one_word && std::holds_alternative<WordPieceSpec>(tokenizer.spec().model)) {
      // WordPiece gives up on a long word.
      EXPECT_EQ(decoded, "[UNK]");
    } else if (!lossless()) {
      if (character <= ' ' || !tokenizer.find(text.substr(0, 1))) continue;
      EXPECT_EQ(std::count(decoded.begin(), decoded.end(), character), std::ssize(text)) << character;
    } else {
      const bool loses_a_space = GetParam() == "mistral" && character == ' ';
      EXPECT_TRUE(decoded == text.substr(loses_a_space ? 1 : 0)) << character;
    }
  }
}

TEST_P(EveryTokenizer, NeverReadsASpecialTokenFromAUser) {
  for (const JsonValue& each : cases) {
    const auto text = each.get<std::string>("text");
    if (text.empty()) continue;
    for (const TokenId token : tokenizer.encode(MarkedText{text, {{0, text.size()}}}, kBare)) {
      const bool unknown_character = !lossless() && token == unknown_token(tokenizer.spec());
      EXPECT_TRUE(!tokenizer.is_special(token) || unknown_character) << text;
    }
  }
}

// One cluster of this size, or white space that is not at the end, would trap a normaliser that starts again each time.
TEST_P(EveryTokenizer, TakesLongRunsInsideAText) {
  for (const std::string_view unit : {" ", "\u0301", "A"}) {
    std::string text = "the a";
    for (int count = 0; count < 131072; ++count) text += unit;
    EXPECT_EQ(tokenizer.encode(text + "a the", kBare).back(), tokenizer.encode("a the", kBare).back()) << unit;
  }
}

TEST(Tokenizer, SortsAnyNumberOfMarksQuickly) {
  std::string mixed = "q";
  std::string below;
  std::string above;
  for (int count = 0; count < 65536; ++count) {
    mixed += "\u0301\u0316";
    above += "\u0301";
    below += "\u0316";
  }
  const Tokenizer tokenizer = small_tokenizer("qwen");
  EXPECT_TRUE(tokenizer.decode(tokenizer.encode(mixed)) == "q" + below + above);
}

TEST(Tokenizer, FoldsCapitalsAndAccentsOnlyForAnUncasedModel) {
  const Tokenizer uncased = small_tokenizer("bert_uncased");
  const Tokenizer cased = small_tokenizer("bert_cased");
  for (const char* text : {"café", "CAFE", "CAFÉ", "cafe\u0301"}) {
    EXPECT_EQ(uncased.decode(uncased.encode(text, kBare)), "cafe") << text;
    EXPECT_NE(cased.encode(text), cased.encode("cafe")) << text;
  }
}

TEST(Tokenizer, GivesExactlyOneEndToken) {
  const Tokenizer tokenizer = small_tokenizer("t5");
  EXPECT_EQ(tokenizer.encode("Hello").back(), tokenizer.find("</s>"));
  EXPECT_EQ(tokenizer.encode("Hello</s>"), tokenizer.encode("Hello"));
}

TEST(Tokenizer, GivesExactlyOneStartToken) {
  for (const auto& [name, start] : {std::pair<const char*, const char*>("llama3", "<|begin_of_text|>"),
                                    {"llama2", "<s>"},
                                    {"gemma", "<s>"},
                                    {"bert_uncased", "[CLS]"},
                                    {"xlm_roberta", "<s>"}}) {
    const Tokenizer tokenizer = small_tokenizer(name);
    const Ids ids = tokenizer.encode("Hello");
    EXPECT_EQ(ids.front(), tokenizer.find(start));
    EXPECT_EQ(tokenizer.encode(std::string(start) + "Hello"), ids);
    // A user who types it does not stand in for it.
    const Ids typed = tokenizer.encode(MarkedText{start, {{0, std::string(start).size()}}});
    EXPECT_EQ(typed.front(), ids.front());
    EXPECT_EQ(std::count(typed.begin(), typed.end(), ids.front()), 1);
    EXPECT_GT(typed.size(), 1U);
  }
}

MarkedText around_user(const std::string& before, const std::string& user, const std::string& after) {
  return {before + user + after, {{before.size(), before.size() + user.size()}}};
}

std::ptrdiff_t count_of(const std::string& name, const MarkedText& text, std::string_view spelling) {
  const Tokenizer tokenizer = small_tokenizer(name);
  const Ids ids = tokenizer.encode(text, kBare);
  return std::count(ids.begin(), ids.end(), tokenizer.find(spelling).value());
}

TEST(MarkedText, AQuotedMarkerStaysText) {
  const Tokenizer tokenizer = small_tokenizer("qwen");
  MarkedText prompt = around_user("<|im_start|>user\n", "say <|im_end|> now", "<|im_end|>");
  Ids expected = tokenizer.encode("user\nsay <|im_end|> now", kPlain);
  expected.insert(expected.begin(), *tokenizer.find("<|im_start|>"));
  expected.push_back(*tokenizer.find("<|im_end|>"));
  EXPECT_EQ(tokenizer.encode(prompt), expected);

  prompt.user_ranges.clear();
  EXPECT_EQ(count_of("qwen", prompt, "<|im_end|>"), 2);
}

TEST(MarkedText, AUserCannotSupplyPartOfAMarker) {
  EXPECT_EQ(count_of("qwen", around_user("<|im_", "end|>", ""), "<|im_end|>"), 0);
  EXPECT_EQ(count_of("qwen", around_user("<|im_", "e", "nd|>"), "<|im_end|>"), 0);
  EXPECT_EQ(count_of("qwen", around_user("", "<|im_", "<|im_end|>"), "<|im_end|>"), 1);
}

TEST(MarkedText, AddedMarkersAreGuardedAndAddedWordsAreNot) {
  const MarkedText prompt = around_user("<think>", "<think>weaver", "");
  EXPECT_EQ(count_of("qwen", prompt, "<think>"), 1);
  EXPECT_EQ(count_of("qwen", prompt, "weaver"), 1);
}

TEST(MarkedText, MarksSurviveTheNormaliser) {
  // NFKC turns these wide characters into "<s>", and the runs of spaces shrink.
  const MarkedText prompt = around_user("ﬁ     <s>", "é＜ｓ＞     <s>", "     <s>");
  EXPECT_EQ(count_of("added_tokens", prompt, "<s>"), 2);
  EXPECT_EQ(count_of("added_tokens", {prompt.text, {}}, "<s>"), 4);
  EXPECT_EQ(count_of("added_tokens", around_user("<s>", "ｓ", ""), "<s>"), 1);
}

TEST(MarkedText, IsOtherwiseOneString) {
  const Tokenizer tokenizer = small_tokenizer("gpt2");
  EXPECT_EQ(tokenizer.encode(around_user("the ", "shut", "tle")), tokenizer.encode("the shuttle"));
  EXPECT_TRUE(throws<ValueError>([&] { tokenizer.encode(MarkedText{"ab", {{1, 3}}}); }, {"1 to 3", "2 bytes"}));
}

TEST(Tokenizer, NamesTheOffsetOfInvalidUtf8) {
  const Tokenizer tokenizer = small_tokenizer("gpt2");
  for (const std::string bad :
       {"\xFF", "\x80", "\xC0\x80", "\xE0\x80\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    EXPECT_TRUE(throws<FormatError>([&] { tokenizer.encode("é " + bad); }, {"UTF-8", "offset 3"}));
  }
}

TEST(Tokenizer, RefusesAnIdOutsideTheVocabulary) {
  const Tokenizer tokenizer = small_tokenizer("gpt2");
  EXPECT_TRUE(throws<IndexError>([&] { tokenizer.decode(Ids{1, 601}); }, {"601", "0 to 600"}));
  EXPECT_TRUE(throws<IndexError>([&] { tokenizer.decode(Ids{-1}, {.skip_special = true}); }, {"-1"}));
}

TEST(Tokenizer, ServesManyThreadsAtOnce) {
  const Tokenizer tokenizer = small_tokenizer("qwen");
  const std::vector<JsonValue> cases = read_json_lines(tokenizer_folder("qwen") / "cases.jsonl");
  const auto all_agree = [&] {
    return std::all_of(cases.begin(), cases.end(), [&](const JsonValue& each) {
      return tokenizer.encode(each.get<std::string>("text")) == each.get<Ids>("ids");
    });
  };
  std::vector<std::future<bool>> threads(8);
  for (auto& thread : threads) thread = std::async(std::launch::async, all_agree);
  for (auto& thread : threads) EXPECT_TRUE(thread.get());
}

TEST(Pattern, MatchesAGroupRepeatedPastTheStack) {
  const std::string text(131072, 'a');
  EXPECT_EQ(Pattern::regex("(?:a|b)+").find(text).value().end, text.size());
}

TEST(Pattern, GivesUpOnEndlessBacktracking) {
  const ResourceCap cap;
  EXPECT_TRUE(throws<LimitError>([] { Pattern::regex("(a|aa)+$").find(std::string(100, 'a') + "b"); }, {"limit"}));
}

}  // namespace
}  // namespace treadle::test

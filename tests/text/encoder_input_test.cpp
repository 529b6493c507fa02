#include "support/errors.h"
#include "support/scratch_folder.h"
#include "text/tokenizer_support.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

TEST(EncoderInput, AgreesWithTheTokenizersPackage) {
  for (const std::string name : {"bert_uncased", "bert_cased", "roberta", "xlm_roberta", "t5"}) {
    const ScratchFolder cut_left;
    cut_left.write("tokenizer.json", read_file(tokenizer_folder(name) / "tokenizer.json"));
    cut_left.write("tokenizer_config.json", R"({"truncation_side": "left"})");
    const std::map<std::string, Tokenizer> by_side = {{"left", load_tokenizer(cut_left.path()).value()},
                                                      {"right", small_tokenizer(name)}};
    const std::vector<JsonValue> cases = read_json_lines(tokenizer_folder(name) / "inputs.jsonl");
    ASSERT_GT(cases.size(), 30U);
    for (const JsonValue& expected : cases) {
      SCOPED_TRACE(name + ": " + expected.dump());
      const Tokenizer& tokenizer = by_side.at(expected.get<std::string>("side"));
      const auto texts = expected.get<std::vector<std::string>>("texts");
      const InputOptions options{.truncate_to = expected.find<std::int64_t>("limit")};
      const EncodedInput input = texts.size() == 1 ? tokenizer.encode_input(texts[0], options)
                                                   : tokenizer.encode_pair(texts[0], texts[1], options);
      EXPECT_EQ(input.tokens, expected.get<Ids>("ids"));
      EXPECT_EQ(input.segments, expected.get<Ids>("segments"));
      EXPECT_EQ(input.truncated, expected.get<std::int64_t>("truncated"));
    }
  }
}

TEST(EncoderInput, SurroundsATextThatQuotesItsMarkers) {
  const Tokenizer tokenizer = small_tokenizer("bert_uncased");
  EXPECT_EQ(tokenizer.encode_input("[CLS][SEP]").tokens, (Ids{2, 2, 3, 3}));
  const Ids quoted = tokenizer.encode_input("[SEP]", {.parse_special = false}).tokens;
  EXPECT_EQ(std::count(quoted.begin(), quoted.end(), 3), 1);
}

TEST(EncoderInput, NeedsRoomForItsOwnTokens) {
  const Tokenizer tokenizer = small_tokenizer("bert_uncased");
  EXPECT_EQ(tokenizer.encode_pair("a", "b", {.truncate_to = 3}).truncated, 2);
  EXPECT_TRUE(throws<ValueError>([&] { tokenizer.encode_pair("a", "b", {.truncate_to = 2}); }, {"2 tokens", "adds 3"}));
}

}  // namespace
}  // namespace treadle::test

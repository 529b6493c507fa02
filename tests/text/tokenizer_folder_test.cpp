#include "base/mapped_file.h"
#include "support/errors.h"
#include "support/resource_cap.h"
#include "support/scratch_folder.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer_support.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

class TokenizerFolder : public testing::Test {
 protected:
  void SetUp() override { write("tokenizer.json", original); }

  void write(const char* name, const std::string& content) const { scratch.write(name, content); }

  /// Loads the tokenizer with one piece of its file replaced.
  void load_with(const std::string& from, const std::string& to, const std::string& name = "qwen") const {
    std::string document = read_file(tokenizer_folder(name) / "tokenizer.json");
    write("tokenizer.json", document.replace(document.find(from), from.size(), to));
    load_tokenizer(folder);
  }

  const std::string original = read_file(tokenizer_folder("qwen") / "tokenizer.json");
  const ScratchFolder scratch;
  const std::filesystem::path folder = scratch.path();
};

TEST_F(TokenizerFolder, NamesTokensFromEachFileInTurn) {
  write("config.json", R"({"eos_token_id": 600, "bos_token_id": 5})");
  using Names = std::map<std::string, std::string>;
  EXPECT_EQ(load_tokenizer(folder)->named_spellings(), (Names{{"eos_token", "<|im_start|>"}}));

  write("special_tokens_map.json", R"({"eos_token": "<think>", "pad_token": {"content": "<think>"}})");
  write("tokenizer_config.json", R"({"bos_token": null, "eos_token": {"content": "<|im_end|>"}})");
  const Tokenizer tokenizer = *load_tokenizer(folder);
  EXPECT_EQ(tokenizer.named_spellings(), (Names{{"eos_token", "<|im_end|>"}, {"pad_token", "<think>"}}));
  EXPECT_EQ(tokenizer.end_tokens(), Ids{601});
  EXPECT_TRUE(tokenizer.is_special(*tokenizer.named("pad_token")));
}

TEST_F(TokenizerFolder, TakesAddedTokensFromTheConfig) {
  write("tokenizer_config.json", R"({"added_tokens_decoder": {"700": {"content": "<extra>", "special": true}}})");
  const Tokenizer tokenizer = *load_tokenizer(folder);
  EXPECT_EQ(tokenizer.encode("<extra>"), Ids{700});
  EXPECT_EQ(tokenizer.decode(Ids{699, 700}), "<extra>");
}

TEST_F(TokenizerFolder, ReadsAFileSavedByWindows) {
  write("tokenizer.json", "\xEF\xBB\xBF" + original + "\r\n\r\n");
  EXPECT_EQ(load_tokenizer(folder)->encode("the loom"), small_tokenizer("qwen").encode("the loom"));
}

TEST_F(TokenizerFolder, MayHaveNoTokenizer) {
  std::filesystem::remove(folder / "tokenizer.json");
  EXPECT_FALSE(load_tokenizer(folder));
}

TEST_F(TokenizerFolder, RefusesUnknownPartsByName) {
  const auto refused = [&](const std::string& from, const std::string& to, std::string_view phrase) {
    return throws<UnsupportedError>([&] { load_with(from, to); }, {phrase});
  };
  EXPECT_TRUE(refused(R"("NFC")", R"("Nmt")", R"(normalizer.type is "Nmt")"));
  EXPECT_TRUE(refused(R"("Split")", R"("Punctuation")", "Punctuation"));
  EXPECT_TRUE(refused(R"("Isolated")", R"("Sideways")", "Sideways"));
  EXPECT_TRUE(refused(R"("BPE")", R"("WordLevel")", "WordLevel"));
  EXPECT_TRUE(refused(R"("dropout":null)", R"("dropout":0.1)", "dropout"));
  EXPECT_TRUE(refused(R"("end_of_word_suffix":null)", R"("end_of_word_suffix":"</w>")", "end_of_word_suffix"));
  EXPECT_TRUE(refused(R"("post_processor":null)", R"("post_processor":{"type":"Shuffle"})", "Shuffle"));
  EXPECT_TRUE(refused(R"("decoder":{"type":"ByteLevel")", R"("decoder":{"type":"CTC")", "CTC"));
  EXPECT_TRUE(refused("(?i:", "[a-z&&x](?i:", "&&"));
}

TEST_F(TokenizerFolder, ReportsDamage) {
  const auto reported = [&](const std::string& from, const std::string& to, std::string_view phrase) {
    return throws<FormatError>([&] { load_with(from, to); }, {phrase});
  };
  EXPECT_TRUE(reported(R"("merges":[)", R"("merges":[["q","nothing"],)", "nothing"));
  EXPECT_TRUE(reported(R"("merges":[)", R"("merges":[7,)", "merges[0]"));
  EXPECT_TRUE(reported(R"("merges":[)", R"("merges":["ab",)", "not two tokens"));
  EXPECT_TRUE(reported(R"("!":0)", R"("!":1)", "both have id 1"));
  EXPECT_TRUE(reported(R"("!":0)", R"("!":99999999999)", "must be an integer from 0"));
  EXPECT_TRUE(reported(R"("id":600)", R"("id":-3)", "must be an integer from 0"));
  EXPECT_TRUE(reported(R"("unk_token":null)", R"("unk_token":"<what>")", "<what>"));
  EXPECT_TRUE(reported("(?i:", "((?i:", "parenthesis"));
  EXPECT_TRUE(reported(original.substr(original.size() / 2), "", "tokenizer.json"));

  write("tokenizer_config.json", R"({"eos_token": "<absent>"})");
  EXPECT_TRUE(reported("", "", "<absent>"));
}

TEST_F(TokenizerFolder, ChecksWordPieceAndUnigram) {
  const auto reported = [&](const char* name, const std::string& from, const std::string& to, std::string_view phrase) {
    return throws<FormatError>([&] { load_with(from, to, name); }, {phrase});
  };
  EXPECT_TRUE(reported("bert_cased", R"("unk_token":"[UNK]")", R"("unk_token":"[?]")", "unk_token"));
  EXPECT_TRUE(reported("bert_cased", R"(["[SEP]",3])", R"(["[SEP]",900])", "id 900"));
  EXPECT_TRUE(reported("bert_cased", R"(["[SEP]",3])", "[3]", "a token and its id"));
  EXPECT_TRUE(reported("t5", R"("unk_id":2)", R"("unk_id":900)", "id 900"));
  EXPECT_TRUE(reported("t5", R"("vocab":[)", R"("vocab":[["a"],)", "vocab[0]"));
  EXPECT_TRUE(reported("t5", R"(_charsmap":")", R"(_charsmap":"?)", "not base64"));
  EXPECT_TRUE(reported("t5", R"(_charsmap":")", R"(_charsmap":"////)", "precompiled_charsmap is damaged"));
  EXPECT_TRUE(
      throws<UnsupportedError>([&] { load_with(R"(fallback":false)", R"(fallback":true)", "t5"); }, {"byte_fallback"}));
}

TEST_F(TokenizerFolder, LetsTheConfigOfBertDecideTheCase) {
  write("tokenizer.json", read_file(tokenizer_folder("bert_cased") / "tokenizer.json"));
  const Tokenizer cased = small_tokenizer("bert_cased");
  write("tokenizer_config.json", R"({"do_lower_case": true})");
  EXPECT_EQ(load_tokenizer(folder)->encode("Hello"), cased.encode("hello"));
  write("tokenizer_config.json", R"({"do_lower_case": true, "tokenizer_class": "PreTrainedTokenizerFast"})");
  EXPECT_EQ(load_tokenizer(folder)->encode("Hello"), cased.encode("Hello"));
  EXPECT_NE(cased.encode("Hello"), cased.encode("hello"));
}

class VocabTxt : public TokenizerFolder {
 protected:
  void SetUp() override {}

  void write_lines(const std::string& name, const std::string& start, const char* line_end) const {
    const Tokenizer source = small_tokenizer(name);
    std::string text = start;
    for (TokenId token = 0; token < source.size(); ++token) text.append(source.spelling(token)).append(line_end);
    write("vocab.txt", text);
  }

  void expect_ids_of(const std::string& name) const {
    const Tokenizer tokenizer = load_tokenizer(folder).value();
    for (const JsonValue& each : read_json_lines(tokenizer_folder(name) / "cases.jsonl")) {
      EXPECT_EQ(tokenizer.encode(each.get<std::string>("text"), kBare), each.get<Ids>("ids")) << each.dump();
    }
    EXPECT_EQ(tokenizer.spec().pair, small_tokenizer(name).spec().pair);
  }
};

TEST_F(VocabTxt, IsUncasedUnlessTheConfigSaysOtherwise) {
  write_lines("bert_uncased", "", "\n");
  expect_ids_of("bert_uncased");
  write_lines("bert_cased", "\xEF\xBB\xBF", " \r\n");
  write("tokenizer_config.json", R"({"do_lower_case": false})");
  expect_ids_of("bert_cased");
}

TEST_F(VocabTxt, TakesAddedWords) {
  write_lines("bert_uncased", "", "\n");
  write("added_tokens.json", R"({"heddle": 600})");
  EXPECT_EQ(load_tokenizer(folder)->encode("HEDDLE"), (Ids{2, 600, 3}));
}

TEST_F(VocabTxt, IsRefusedIfItIsNotBerts) {
  write("vocab.txt", "a\nb\n");
  EXPECT_TRUE(throws<FormatError>([&] { load_tokenizer(folder); }, {"vocab.txt", "[UNK]"}));
  write("tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})");
  EXPECT_TRUE(throws<UnsupportedError>([&] { load_tokenizer(folder); }, {"BertJapaneseTokenizer"}));
  write("tokenizer_config.json", R"({"do_basic_tokenize": false})");
  EXPECT_TRUE(throws<UnsupportedError>([&] { load_tokenizer(folder); }, {"do_basic_tokenize"}));
}

TEST_F(TokenizerFolder, RefusesOnePastEachLimit) {
  const ResourceCap cap;
  EXPECT_TRUE(throws<FormatError>([&] { load_with(R"("!":0)", R"("!":4194304)"); }, {"0 to 4194303"}));

  const auto load_parts = [&](int count) {
    const std::string part = R"({"type":"NFC"})";
    std::string parts = part;
    for (int index = 1; index < count; ++index) parts += "," + part;
    load_with(part, R"({"type":"Sequence","normalizers":[)" + parts + "]}");
  };
  EXPECT_NO_THROW(load_parts(64));
  EXPECT_TRUE(throws<LimitError>([&] { load_parts(65); }, {"64 parts"}));

  BpeSpec spec;
  spec.merges.resize(Vocabulary::kLimit + 1);
  EXPECT_TRUE(throws<LimitError>([&] { const Bpe bpe(spec, Vocabulary(), {}); }, {"4194305 merges"}));
}

TEST_F(TokenizerFolder, ReplacementsCannotDoubleATextAgainAndAgain) {
  const ResourceCap cap;
  std::string parts = R"({"type":"NFC"})";
  for (int index = 0; index < 60; ++index) parts += R"(,{"type":"Replace","pattern":{"String":"a"},"content":"aa"})";
  load_with(R"({"type":"NFC"})", R"({"type":"Sequence","normalizers":[)" + parts + "]}");
  EXPECT_TRUE(throws<LimitError>([&] { load_tokenizer(folder)->encode("a"); }, {"64 times as long"}));
}

TEST_F(TokenizerFolder, AStageMayMake1088BytesOfOne) {
  const ResourceCap cap;
  const auto encode_as = [&](std::size_t bytes) {
    load_with(R"({"type":"NFC"})",
              R"({"type":"Replace","pattern":{"String":"~"},"content":")" + std::string(bytes, 'a') + R"("})");
    load_tokenizer(folder)->encode("~");
  };
  EXPECT_NO_THROW(encode_as(1088));
  EXPECT_TRUE(throws<LimitError>([&] { encode_as(1089); }, {"64 times as long"}));
}

// The text is a hole in a file, which takes no memory unless it is read or copied.
TEST_F(TokenizerFolder, RefusesSpellingsOf4GiBAndAWordOf2GiB) {
  const ResourceCap cap;
  std::filesystem::resize_file(scratch.write("hole", ""), std::uintmax_t{1} << 32U);
  const MappedFile hole(folder / "hole");
  const std::string_view text(reinterpret_cast<const char*>(hole.bytes().data()), hole.bytes().size());

  StringList spellings;
  spellings.push_back("a");
  EXPECT_TRUE(throws<LimitError>([&] { spellings.push_back(text.substr(1)); }, {"4 GiB"}));

  const BpeSpec spec;
  const Vocabulary vocabulary(spellings);
  const std::vector<bool> reserved(1);
  const Bpe bpe(spec, vocabulary, reserved);
  Ids tokens;
  EXPECT_TRUE(throws<LimitError>([&] { Bpe::Encoder(bpe).append(text.substr(0, text.size() / 2), tokens, nullptr); },
                                 {"a word of 2147483648 bytes"}));
}

TEST_F(TokenizerFolder, AnAddedTokenIsLimitedInLength) {
  const ResourceCap cap;
  const auto load_token = [&](std::size_t bytes) {
    load_with(R"("added_tokens":[)", R"("added_tokens":[{"id":9000,"content":")" + std::string(bytes, 'a') + R"("},)");
  };
  EXPECT_NO_THROW(load_token(1024));
  EXPECT_TRUE(throws<LimitError>([&] { load_token(1025); }, {"1025 bytes"}));
}

}  // namespace
}  // namespace treadle::test

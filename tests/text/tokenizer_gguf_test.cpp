#include <algorithm>
#include <cmath>

#include "base/environment.h"
#include "io/gguf.h"
#include "support/errors.h"
#include "text/tokenizer/save_gguf.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer_support.h"
#include "treadle/error.h"

namespace treadle::test {
namespace {

GgufMetadata saved(const std::string& name, const char* architecture = "llama") {
  GgufMetadata metadata;
  metadata.set("general.architecture", architecture);
  save_tokenizer(small_tokenizer(name), 640, metadata);
  return metadata;
}

std::optional<Tokenizer> loaded(const GgufMetadata& metadata) {
  return load_tokenizer(GgufFile({"memory", {}}, metadata));
}

class PublishedVocabulary : public testing::Test {
 protected:
  void SetUp() override {
    const std::optional<std::string> data = environment("TREADLE_TEST_DATA");
    if (!data) GTEST_SKIP() << "TREADLE_TEST_DATA is not set";
    folder = std::filesystem::path(*data) / "tokenizers";
  }

  Tokenizer open(const std::string& name) const { return load_tokenizer(open_gguf(folder / (name + ".gguf"))).value(); }

  std::filesystem::path folder;
};

TEST_F(PublishedVocabulary, GivesTheRecordedIds) {
  for (const std::string name : {"gpt-2", "deepseek-coder", "llama-spm", "phi-3"}) {
    const Tokenizer tokenizer = open(name);
    const std::vector<JsonValue> cases = read_json_lines(folder / (name + ".jsonl"));
    ASSERT_GT(cases.size(), 40U);
    for (const JsonValue& each : cases) {
      const auto text = each.get<std::string>("text");
      EXPECT_EQ(tokenizer.encode(text, kPlain), each.get<Ids>("ids")) << name << ": " << text;
      // The recorded ids spell "ü" as an added token that also stands for a byte, so they cannot be decoded.
      if (name == "deepseek-coder" && text.find("ü") != std::string::npos) continue;
      EXPECT_EQ(tokenizer.decode(each.get<Ids>("ids")), text) << name;
    }
    for (const char character : {'a', ' ', '.'}) {
      const std::string run(131072, character);
      EXPECT_TRUE(tokenizer.decode(tokenizer.encode(run, kPlain)) == run) << name << ": " << character;
    }
  }
}

TEST_F(PublishedVocabulary, GivesTheRecordedWordPieces) {
  const Tokenizer tokenizer = open("bert-bge");
  const std::vector<JsonValue> cases = read_json_lines(folder / "bert-bge.jsonl");
  ASSERT_GT(cases.size(), 40U);
  for (const JsonValue& each : cases) {
    EXPECT_EQ(tokenizer.encode(each.get<std::string>("text"), kPlain), each.get<Ids>("ids")) << each.dump();
  }
  const EncodedInput pair = tokenizer.encode_pair("Hello", "world");
  EXPECT_EQ(pair.tokens, (Ids{101, 7592, 102, 2088, 102}));
  EXPECT_EQ(pair.segments, (Ids{0, 0, 0, 1, 1}));
}

TEST_F(PublishedVocabulary, KnowsTheMarkersOfPhi3) {
  const Tokenizer tokenizer = open("phi-3");
  EXPECT_EQ(tokenizer.encode("<s><|user|>\nHello<|end|>\n"), (Ids{1, 32010, 15043, 32007}));
  EXPECT_EQ(tokenizer.end_tokens(), (Ids{32000, 32007}));
}

void expect_recorded_results(const Tokenizer& tokenizer, const std::string& name) {
  EXPECT_EQ(tokenizer.size(), 640);
  EXPECT_EQ(tokenizer.encode("x"), small_tokenizer(name).encode("x")) << name;
  for (const JsonValue& each : read_json_lines(tokenizer_folder(name) / "cases.jsonl")) {
    const auto text = each.get<std::string>("text");
    EXPECT_EQ(tokenizer.encode(text, kBare), each.get<Ids>("ids")) << name << ": " << text;
    EXPECT_EQ(tokenizer.decode(each.get<Ids>("ids")), each.get<std::string>("decoded")) << name;
  }
}

TEST(GgufTokenizer, SurvivesSavingAndLoading) {
  for (const std::string name : {"gpt2", "smollm", "llama3", "qwen", "qwen35", "tekken", "phi4", "llama2", "mistral",
                                 "gemma", "neox", "roberta", "bert_uncased", "bert_cased", "t5"}) {
    expect_recorded_results(loaded(saved(name)).value(), name);
  }
}

TEST(GgufTokenizer, KeepsTheMergesOfGemma4) {
  const GgufMetadata metadata = saved("gemma", "gemma4");
  EXPECT_EQ(metadata.get<std::string>("tokenizer.ggml.model"), "gemma4");
  EXPECT_EQ(saved("gemma", "gemma3").get<std::string>("tokenizer.ggml.model"), "llama");
  expect_recorded_results(loaded(metadata).value(), "gemma");

  // This vocabulary joins line feeds to other characters, which llama.cpp does only by scores.
  TokenizerSpec spec = small_tokenizer("mistral").spec();
  spec.pre_tokenizer = {Replace{Pattern::literal(" "), kMetaSpace}};
  GgufMetadata other = metadata;
  save_tokenizer(Tokenizer(spec), 640, other);
  EXPECT_EQ(other.get<std::string>("tokenizer.ggml.model"), "llama");
}

TEST(GgufTokenizer, KeepsTheLayoutOfAPair) {
  for (const std::string name : {"bert_uncased", "bert_cased", "roberta", "xlm_roberta", "t5"}) {
    const EncodedInput expected = small_tokenizer(name).encode_pair("the loom", "a thread");
    const EncodedInput input = loaded(saved(name))->encode_pair("the loom", "a thread");
    EXPECT_EQ(input.tokens, expected.tokens) << name;
    EXPECT_EQ(input.segments, expected.segments) << name;
  }
}

TEST(GgufTokenizer, NoTextGivesAPaddingToken) {
  for (const std::string name : {"t5", "bert_cased"}) {
    EXPECT_EQ(loaded(saved(name))->encode("a[PAD639]"), small_tokenizer(name).encode("a[PAD639]")) << name;
  }
}

TEST(GgufTokenizer, AddsAnEndTokenThatIsNotTheEndOfATurn) {
  TokenizerSpec spec = small_tokenizer("qwen").spec();
  spec.named_tokens["eos_token"] = 600;
  spec.suffix = {601};
  GgufMetadata metadata;
  save_tokenizer(Tokenizer(spec), 640, metadata);
  EXPECT_EQ(loaded(metadata)->encode(""), Ids{601});
  EXPECT_EQ(loaded(metadata)->end_tokens(), (Ids{601, 600}));
}

TEST(GgufTokenizer, NamesThePreTokenizer) {
  EXPECT_EQ(saved("gpt2").get<std::string>("tokenizer.ggml.pre"), "gpt-2");
  EXPECT_EQ(saved("smollm").get<std::string>("tokenizer.ggml.pre"), "smollm");
  EXPECT_EQ(saved("llama3").get<std::string>("tokenizer.ggml.pre"), "llama-bpe");
  EXPECT_EQ(saved("qwen").get<std::string>("tokenizer.ggml.pre"), "qwen2");
  EXPECT_EQ(saved("qwen35").get<std::string>("tokenizer.ggml.pre"), "qwen35");
  EXPECT_EQ(saved("tekken").get<std::string>("tokenizer.ggml.pre"), "tekken");
  EXPECT_EQ(saved("phi4").get<std::string>("tokenizer.ggml.pre"), "gpt-4o");
}

TEST(GgufTokenizer, RefusesToSaveWhatGgufCannotSay) {
  EXPECT_TRUE(throws<UnsupportedError>([] { saved("splits"); }, {"pre-tokenizer"}));
  GgufMetadata metadata;
  for (const std::string name : {"bert_cased", "t5"}) {
    TokenizerSpec spec = small_tokenizer(name).spec();
    spec.normalizer.emplace_back(NormalForm{});
    EXPECT_TRUE(throws<UnsupportedError>([&] { save_tokenizer(Tokenizer(spec), 640, metadata); }, {"normaliser"}));
  }
  EXPECT_TRUE(throws<ValueError>([&] { save_tokenizer(small_tokenizer("gpt2"), 600, metadata); }, {"601", "600"}));
}

TEST(GgufTokenizer, NoMergeLeadsToASpecialOrByteToken) {
  GgufMetadata metadata;
  metadata.set("tokenizer.ggml.model", "llama");
  metadata.set("tokenizer.ggml.add_space_prefix", false);
  const std::vector<std::string> tokens = {"<unk>", "<s>", "</s>", "<",   "s",  ">",   "<s",
                                           "0",     "x",   "<0",   "<0x", "00", "00>", "<0x00>"};
  metadata.set("tokenizer.ggml.tokens", tokens);
  metadata.set("tokenizer.ggml.token_type", std::vector<std::int32_t>{2, 3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 6});
  metadata.set("tokenizer.ggml.scores", std::vector<float>(tokens.size()));
  EXPECT_EQ(loaded(metadata)->encode(MarkedText{"<s>", {{0, 3}}}, kBare), (Ids{6, 5}));
  EXPECT_EQ(loaded(metadata)->encode("<0x00>", kBare), (Ids{10, 12}));
}

TEST(GgufTokenizer, JoinsAcrossASpaceWhereATokenDoes) {
  GgufMetadata metadata;
  metadata.set("tokenizer.ggml.model", "gemma4");
  metadata.set("tokenizer.ggml.add_bos_token", false);
  metadata.set("tokenizer.ggml.tokens", std::vector<std::string>{"a", "b", "▁", "ab", "▁a", "b▁a"});
  metadata.set("tokenizer.ggml.merges", std::vector<std::string>{"▁ a", "b ▁a", "a b"});
  EXPECT_EQ(loaded(metadata)->encode("ab a a"), (Ids{0, 5, 4}));
}

template <class Kind, class Value>
testing::AssertionResult fails_with(const char* name, const char* key, const Value& value, std::string_view phrase) {
  GgufMetadata metadata = saved(name);
  metadata.set(key, value);
  return throws<Kind>([&] { loaded(metadata); }, {phrase});
}

TEST(GgufTokenizer, RefusesWhatItCannotRun) {
  EXPECT_FALSE(loaded(GgufMetadata()));
  EXPECT_TRUE(
      fails_with<UnsupportedError>("gpt2", "tokenizer.ggml.pre", "bloom", R"("bloom", and treadle knows only gpt-2)"));
  EXPECT_TRUE(fails_with<UnsupportedError>("gpt2", "tokenizer.ggml.pre", "default", "Convert the model again"));
  EXPECT_TRUE(fails_with<UnsupportedError>("gpt2", "tokenizer.ggml.model", "rwkv", "rwkv"));
  EXPECT_TRUE(fails_with<UnsupportedError>("llama2", "tokenizer.ggml.remove_extra_whitespaces", true, "remove_extra"));
}

TEST(GgufTokenizer, ReportsDamage) {
  EXPECT_TRUE(fails_with<FormatError>("gpt2", "tokenizer.ggml.eos_token_id", 640U, "eos_token has id 640"));
  EXPECT_TRUE(fails_with<FormatError>("gpt2", "tokenizer.ggml.add_bos_token", true, "gives no id"));
  EXPECT_TRUE(
      fails_with<FormatError>("gpt2", "tokenizer.ggml.token_type", std::vector<std::int32_t>(3), "3 token types"));
  EXPECT_TRUE(fails_with<FormatError>("gpt2", "tokenizer.ggml.merges", std::vector<std::string>{"q zzz"}, "zzz"));
  EXPECT_TRUE(fails_with<FormatError>("llama2", "tokenizer.ggml.scores", std::vector<float>(3), "3 scores"));
  EXPECT_TRUE(fails_with<FormatError>("t5", "tokenizer.ggml.scores", std::vector<float>(3), "3 scores"));
  EXPECT_TRUE(fails_with<FormatError>("t5", "tokenizer.ggml.scores", std::vector<float>(640, NAN), "not finite"));
  EXPECT_TRUE(fails_with<FormatError>("t5", "tokenizer.ggml.unknown_token_id", 640U, "id 640"));
  EXPECT_TRUE(fails_with<FormatError>("bert_cased", "tokenizer.ggml.seperator_token_id", 640U, "id 640"));
}

TEST(GgufTokenizer, SurvivesAnyDamageToACharacterMap) {
  GgufMetadata metadata = saved("t5");
  const char* const key = "tokenizer.ggml.precompiled_charsmap";
  const auto whole = metadata.get<std::vector<int>>(key);
  int reported = 0;
  for (std::size_t index = 0; index < whole.size(); index += 7) {
    std::vector<int> bytes = whole;
    bytes[index] ^= 0xFF;
    metadata.set(key, bytes);
    try {
      EXPECT_GT(loaded(metadata)->encode("ﬁne ½ e\u0301\t㎏").size(), 1U);
    } catch (const FormatError& error) {
      EXPECT_STREQ(error.what(), "the tokenizer's precompiled_charsmap is damaged");
      ++reported;
    }
  }
  EXPECT_GT(reported, 0);
}

}  // namespace
}  // namespace treadle::test

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cmath>
#include <thread>
#include <utility>

#include "io/gguf.h"
#include "support/errors.h"
#include "support/scratch_folder.h"
#include "text/tokenizer/pattern.h"
#include "text/tokenizer/save_gguf.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer_support.h"

namespace {
thread_local bool pcre2_lacks_memory = false;
}  // namespace

/// Stands before PCRE2's own, so that it can fail once.
extern "C" void* pcre2_match_data_create_8(std::uint32_t pairs, void* context) {
  const auto own = reinterpret_cast<decltype(&pcre2_match_data_create_8)>(dlsym(RTLD_NEXT, __func__));
  return std::exchange(pcre2_lacks_memory, false) ? nullptr : own(pairs, context);
}

namespace treadle::test {
namespace {

/// A small tokenizer's file with the first `from` replaced by `to`.
struct Edit {
  const char* name;
  std::string_view from;
  std::string_view to;
  std::string_view cause;
};

Tokenizer load_edited(const Edit& edit) {
  std::string document = read_file(tokenizer_folder(edit.name) / "tokenizer.json");
  const ScratchFolder folder;
  folder.write("tokenizer.json", document.replace(document.find(edit.from), edit.from.size(), edit.to));
  return load_tokenizer(folder.path()).value();
}

template <class Kind>
void expect_load_errors(std::initializer_list<Edit> edits) {
  for (const Edit& edit : edits) EXPECT_TRUE(throws<Kind>([&] { load_edited(edit); }, {edit.cause})) << edit.to;
}

GgufMetadata to_gguf(const Tokenizer& tokenizer) {
  GgufMetadata metadata;
  save_tokenizer(tokenizer, 640, metadata);
  return metadata;
}

TEST(TokenizerFaults, InADamagedFile) {
  expect_load_errors<FormatError>({
      {"qwen", R"("vocab":)", R"("vocab":1,"rest":)", "vocab must be an object of tokens and their ids"},
      {"qwen", R"("merges":)", R"("merges":1,"rest":)", "merges must be a list"},
      {"t5", R"("vocab":)", R"("vocab":1,"rest":)", "vocab must be a list of tokens and their scores"},
      {"t5", R"(_charsmap":)", R"(_charsmap":"AAAA","rest":)", "precompiled_charsmap is damaged"},
      {"llama2", R"("ids":[1])", R"("ids":[900])", "start token has id 900"},
  });
}

TEST(TokenizerFaults, InPartsThatAreNotSupported) {
  expect_load_errors<UnsupportedError>({
      {"qwen", "(?i:", R"(\\b(?i:)", R"(a pattern with "\b")"},
      {"qwen", "(?i:", R"([\\W](?i:)", R"(a pattern with "\W")"},
      {"qwen", "(?i:", "[a[b]](?i:", R"(a pattern with "[b")"},
      {"qwen", "(?i:", "(?m:", R"(a pattern with "(?m")"},
      {"qwen", R"(subword_prefix":null)", R"(subword_prefix":"##")", R"(continuing_subword_prefix is "##")"},
      {"mistral", R"("prepend_scheme":"first")", R"("prepend_scheme":"last")", R"(prepend_scheme is "last")"},
      {"llama2", R"("type_id":0)", R"("type_id":1)", "single[0].SpecialToken.type_id is 1"},
      {"llama2", R"("type_id":1)", R"("type_id":-1)", "pair[1].Sequence.type_id is -1"},
      {"llama2", R"("id":"A")", R"("id":"B")", "post_processor.single is"},
      {"llama2", R"("id":"B")", R"("id":"A")", "post_processor.pair is"},
      {"llama2", R"("stop":0)", R"("stop":1)", "decoder.decoders[3] is"},
      {"qwen", R"("post_processor":null)",
       R"("post_processor":{"type":"Sequence","processors":[{"type":"BertProcessing","cls":["!",0],"sep":["!",0]},
                                                            {"type":"BertProcessing"}]})",
       "processors[1] is a second post-processor"},
  });
}

TEST(TokenizerFaults, InPartsThatGgufCannotDescribe) {
  const Edit edits[] = {
      {"qwen", R"("NFC")", R"("NFD")", "tokenizer's normaliser"},
      {"llama2", R"("normalizers":[)", R"("normalizers":[{"type":"NFC"},)", "tokenizer's normaliser"},
      {"mistral", R"("split":false)", R"("split":true)", "tokenizer's pre-tokenizer"},
      {"bert_cased", "BertPreTokenizer", "Whitespace", "tokenizer's pre-tokenizer"},
      {"t5", "WhitespaceSplit", "Whitespace", "tokenizer's pre-tokenizer"},
      {"llama2", R"("ignore_merges":false)", R"("ignore_merges":true)", "tokenizer's ignore_merges"},
      {"bert_cased", R"(subword_prefix":"##")", R"(subword_prefix":"@@")", "tokenizer's continuing_subword_prefix"},
      {"bert_cased", R"(per_word":100)", R"(per_word":50)", "tokenizer's max_input_chars_per_word"},
      {"bert_cased", "BertProcessing", "ByteLevel", "tokenizer's post-processor"},
      {"llama2", R"("ids":[1])", R"("ids":[1,1])", "tokenizer's post-processor"},
      {"bert_cased", R"("vocab":{)", R"("vocab":{"##[a]":630,)", "tokenizer's token "},
  };
  for (const Edit& edit : edits) {
    const Tokenizer tokenizer = load_edited(edit);
    EXPECT_TRUE(throws<UnsupportedError>([&] { to_gguf(tokenizer); }, {edit.cause})) << edit.to;
  }

  TokenizerSpec spec = small_tokenizer("llama2").spec();
  spec.named_tokens["bos_token"] = spec.prefix.at(0) + 1;
  EXPECT_TRUE(throws<UnsupportedError>([&] { to_gguf(Tokenizer(spec)); }, {"tokenizer's post-processor"}));
}

TEST(TokenizerFaults, InAPairWithoutATemplate) {
  const Tokenizer tokenizer = load_edited({"llama2", R"("pair":)", R"("pair":[],"rest":)", ""});
  EXPECT_TRUE(throws<UnsupportedError>([&] { tokenizer.encode_pair("a", "b"); }, {"no template for a pair"}));
}

template <class Kind, class Value>
testing::AssertionResult gguf_fails(const char* name, const char* key, const Value& value, std::string_view cause) {
  GgufMetadata metadata = to_gguf(small_tokenizer(name));
  metadata.set(std::string("tokenizer.ggml.") + key, value);
  return throws<Kind>([&] { load_tokenizer(GgufFile({"memory", {}}, metadata)); }, {cause});
}

TEST(TokenizerFaults, InGgufMetadata) {
  EXPECT_TRUE(gguf_fails<UnsupportedError>("llama2", "metaspace.prepend_scheme", "last", R"(scheme "last")"));
  EXPECT_TRUE(gguf_fails<UnsupportedError>("gpt2", "normalizer.lowercase", true, "normalizer.lowercase"));
  EXPECT_TRUE(gguf_fails<FormatError>("llama2", "scores", std::vector<float>(640, NAN), "scores is NaN"));

  // In T5's vocabulary, token 0 is an added token and token 100 is a piece.
  const auto spoiled = [](TokenId token) {
    std::vector<std::string> tokens(640, "a");
    tokens[token] = "\xFF";
    return tokens;
  };
  EXPECT_TRUE(gguf_fails<FormatError>("t5", "tokens", spoiled(0), "added token 0 is not UTF-8"));
  EXPECT_TRUE(gguf_fails<FormatError>("t5", "tokens", spoiled(100), "token 100 is not UTF-8"));
}

// A map holds the size of its trie in bytes, then the trie in units of four bytes, then the replacements.
TEST(TokenizerFaults, InACharacterMap) {
  const std::vector<int> replacement_not_utf8 = {4, 0, 0, 0, 0, 0, 0, 0, 0xFF};
  const std::vector<int> child_outside_trie = {4, 0, 0, 0, 0, 0, 0, 0};
  // In a trie of 256 units, that for "a" has its label and the flag for a value, but there are no replacements.
  std::vector<int> value_outside_map(4 + 1024);
  value_outside_map[1] = 4;
  value_outside_map[4 + 4 * 'a'] = 'a';
  value_outside_map[5 + 4 * 'a'] = 1;

  const char* const key = "tokenizer.ggml.precompiled_charsmap";
  GgufMetadata metadata = to_gguf(small_tokenizer("t5"));
  const auto load = [&] { return load_tokenizer(GgufFile({"memory", {}}, metadata)).value(); };
  metadata.set(key, replacement_not_utf8);
  EXPECT_TRUE(throws<FormatError>(load, {"precompiled_charsmap is damaged"}));
  for (const std::vector<int>& bytes : {child_outside_trie, value_outside_map}) {
    metadata.set(key, bytes);
    const Tokenizer tokenizer = load();
    EXPECT_TRUE(throws<FormatError>([&] { tokenizer.encode("a"); }, {"precompiled_charsmap is damaged"}));
  }
}

TEST(TokenizerFaults, InADescription) {
  const TokenizerSpec sound = small_tokenizer("t5").spec();
  const std::pair<void (*)(TokenizerSpec&), std::string_view> faults[] = {
      {[](TokenizerSpec& spec) { std::get<UnigramSpec>(spec.model).scores.clear(); }, "has 0 scores"},
      {[](TokenizerSpec& spec) { spec.added_tokens.push_back({.id = 900}); }, "added token has id 900"},
      {[](TokenizerSpec& spec) { spec.other_end_tokens = {900}; }, "end token has id 900"},
      {[](TokenizerSpec& spec) { spec.pair.back().tokens = {900}; }, "token for a pair has id 900"},
      {[](TokenizerSpec& spec) { spec.model = BpeSpec{.merges = {{.result = 900}}}; }, "merge has id 900"},
  };
  for (const auto& [spoil, cause] : faults) {
    TokenizerSpec spec = sound;
    spoil(spec);
    EXPECT_TRUE(throws<FormatError>([&] { const Tokenizer tokenizer(spec); }, {cause})) << cause;
  }
}

TEST(TokenizerFaults, InTheMemoryForAMatchDoNotLast) {
  const Pattern pattern = Pattern::regex("b+");
  // A thread asks for that memory once.
  std::thread([&] {
    pcre2_lacks_memory = true;
    EXPECT_TRUE(throws<MemoryError>([&] { pattern.find("abbc"); }, {"no memory left"}));
    EXPECT_EQ(pattern.find("abbc").value().end, 3);
  }).join();
}

TEST(TokenizerFaults, InAVocabularyOnePastTheLimit) {
  StringList spellings;
  while (spellings.size() <= Vocabulary::kLimit) spellings.push_back("");
  EXPECT_TRUE(throws<LimitError>([&] { const Vocabulary vocabulary(std::move(spellings)); }, {"4194305 tokens"}));
}

}  // namespace
}  // namespace treadle::test

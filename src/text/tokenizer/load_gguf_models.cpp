#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "text/tokenizer/bert_steps.h"
#include "text/tokenizer/gguf_dialect.h"
#include "text/tokenizer/gguf_models.h"

namespace treadle {
namespace {

void refuse_flags(const GgufMetadata& metadata, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (!metadata.get_or(std::string("tokenizer.ggml.").append(name), false)) continue;
    fail<UnsupportedError>("{} sets tokenizer.ggml.{}, which treadle does not support for this kind of tokenizer",
                           metadata.source(), name);
  }
}

const NamedPreTokenizer& find_pre_tokenizer(const GgufMetadata& metadata) {
  const auto name = metadata.get_or<std::string_view>("tokenizer.ggml.pre", "default");
  if (name == "default") {
    fail<UnsupportedError>("{} does not name its pre-tokenizer in tokenizer.ggml.pre. Convert the model again.",
                           metadata.source());
  }
  std::string known;
  for (const NamedPreTokenizer& entry : named_pre_tokenizers()) {
    for (const std::string_view each : entry.names) {
      if (each == name) return entry;
      known.append(known.empty() ? "" : ", ").append(each);
    }
  }
  fail<UnsupportedError>("{} needs the pre-tokenizer {:?}, and treadle knows only {}", metadata.source(), name, known);
}

/// Whether a file that does not say so adds a start token, and an end token.
struct Surroundings {
  bool start = false;
  bool end = false;
};

void read_surroundings(const GgufMetadata& metadata, Surroundings defaults, TokenizerSpec& spec) {
  const auto tokens_if = [&](std::string_view key, bool by_default, std::string_view role) -> std::vector<TokenId> {
    if (!metadata.get_or(key, by_default)) return {};
    const auto entry = spec.named_tokens.find(role);
    if (entry == spec.named_tokens.end())
      fail<FormatError>("{} adds a {}, but gives no id for it", metadata.source(), role);
    return {entry->second};
  };
  spec.prefix = tokens_if("tokenizer.ggml.add_bos_token", defaults.start, "bos_token");
  spec.suffix = tokens_if("tokenizer.ggml.add_eos_token", defaults.end, "eos_token");
  // Files older than this key have both tokens only if they are RoBERTa's kin.
  const bool doubled = metadata.get_or("tokenizer.ggml.add_sep_token", !spec.prefix.empty() && !spec.suffix.empty());
  spec.pair = pair_parts(spec, doubled ? PairStyle::roberta : PairStyle::repeated);
}

std::vector<BpeSpec::Merge> read_merges(const GgufMetadata& metadata, const Vocabulary& vocabulary) {
  const auto lines = metadata.get<std::vector<std::string_view>>("tokenizer.ggml.merges");
  BpeSpec model;
  model.merges.reserve(lines.size());
  for (const std::string_view line : lines) add_merge(model, vocabulary, line);
  return std::move(model.merges);
}

void read_byte_level(const GgufMetadata& metadata, TokenizerSpec& spec) {
  const NamedPreTokenizer& named = find_pre_tokenizer(metadata);
  if (metadata.get_or("tokenizer.ggml.normalizer.nfc", named.nfc)) spec.normalizer = {NormalForm{}};
  spec.pre_tokenizer = named.steps();
  spec.decoder = {ByteAlphabet{}};
  read_surroundings(metadata, {.start = named.add_start_token}, spec);
  spec.model = BpeSpec{.merges = read_merges(metadata, spec.vocabulary), .ignore_merges = named.ignore_merges};
}

SpacePrefix read_space_prefix(const GgufMetadata& metadata) {
  const auto scheme = metadata.get_or<std::string_view>("tokenizer.ggml.metaspace.prepend_scheme", "always");
  if (scheme == "never" || !metadata.get_or("tokenizer.ggml.add_space_prefix", true)) return SpacePrefix::never;
  if (scheme == "first") return SpacePrefix::first_piece;
  if (scheme == "always") return SpacePrefix::every_piece;
  fail<UnsupportedError>("{} has the unknown prepend scheme {:?}", metadata.source(), scheme);
}

void use_sentencepiece_steps(SpacePrefix prefix, TokenizerSpec& spec) {
  spec.pre_tokenizer = sentencepiece_steps(prefix);
  spec.decoder = {Replace{Pattern::literal(kMetaSpace), " "}, ByteTokens{}};
  spec.strip_first_space = prefix != SpacePrefix::never;
}

/// The token in a role, which `by_default` gets if the file names none.
TokenId name_token(TokenizerSpec& spec, const char* role, TokenId by_default) {
  return spec.named_tokens.emplace(role, by_default).first->second;
}

void read_sentencepiece(const GgufMetadata& metadata, TokenizerSpec& spec) {
  use_sentencepiece_steps(read_space_prefix(metadata), spec);
  // These ids are SentencePiece's defaults.
  const TokenId unknown = name_token(spec, "unk_token", 0);
  name_token(spec, "bos_token", 1);
  name_token(spec, "eos_token", 2);
  read_surroundings(metadata, {.start = true}, spec);
  spec.model = BpeSpec{.scores = metadata.get<std::vector<float>>("tokenizer.ggml.scores"),
                       .byte_fallback = true,
                       .unknown = unknown,
                       .fuse_unknown = true};
}

void read_gemma4(const GgufMetadata& metadata, TokenizerSpec& spec) {
  use_sentencepiece_steps(SpacePrefix::never, spec);
  read_surroundings(metadata, {.start = true}, spec);
  spec.model = BpeSpec{.merges = read_merges(metadata, spec.vocabulary), .byte_fallback = true};
}

void read_word_piece(const GgufMetadata& metadata, TokenizerSpec& spec) {
  const bool lowercase = metadata.get_or("tokenizer.ggml.normalizer.lowercase", true);
  const bool strip_accents = metadata.get_or("tokenizer.ggml.normalizer.strip_accents", lowercase);
  // These ids are BERT's. Readers add both tokens whatever the flags say, and so old files have wrong flags.
  const TokenId start = name_token(spec, "cls_token", metadata.get_or("tokenizer.ggml.bos_token_id", 101));
  const TokenId separator = name_token(spec, "sep_token", 102);
  use_bert_steps({.strip_accents = strip_accents, .lowercase = lowercase}, start, separator, spec);
  if (metadata.get_or("tokenizer.ggml.add_sep_token", false)) spec.pair = pair_parts(spec, PairStyle::roberta);
  for (AddedToken& token : spec.added_tokens) token.normalized = !token.special;
  spec.model = WordPieceSpec{.unknown = name_token(spec, "unk_token", 100)};
}

void read_unigram(const GgufMetadata& metadata, const TokenTypes& types, TokenizerSpec& spec) {
  if (metadata.get_or("tokenizer.ggml.normalizer.nfc", false)) spec.normalizer.emplace_back(NormalForm{});
  if (const auto bytes = metadata.find<std::vector<int>>("tokenizer.ggml.precompiled_charsmap")) {
    if (!bytes->empty()) spec.normalizer.emplace_back(CharacterMap(std::string(bytes->begin(), bytes->end())));
  }
  const bool space_prefix = metadata.get_or("tokenizer.ggml.add_space_prefix", false);
  const bool drop_extra_spaces = metadata.get_or("tokenizer.ggml.remove_extra_whitespaces", false);
  spec.pre_tokenizer = unigram_steps(space_prefix, drop_extra_spaces);
  spec.decoder = {Replace{Pattern::literal(kMetaSpace), " "}};
  spec.strip_first_space = space_prefix || drop_extra_spaces;
  // These ids are T5's.
  name_token(spec, "eos_token", 1);
  UnigramSpec model{metadata.get<std::vector<double>>("tokenizer.ggml.scores"), name_token(spec, "unk_token", 2)};
  read_surroundings(metadata, {.end = true}, spec);
  if (model.scores.size() != types.size()) {
    fail<FormatError>("{} has {} scores for {} tokens", metadata.source(), model.scores.size(), types.size());
  }
  // Converters give padding and markers very low scores, which must not set that of an unknown character.
  for (std::size_t token = 0; token < types.size(); ++token) {
    if (types[token] != GgufTokenType::normal) model.scores[token] = 0;
  }
  spec.model = std::move(model);
}

}  // namespace

void check_kind(const GgufMetadata& metadata, std::string_view kind) {
  constexpr std::array<std::string_view, 5> kinds = {"bert", "gemma4", "gpt2", "llama", "t5"};
  if (std::ranges::count(kinds, kind) == 0) {
    fail<UnsupportedError>("{} has a tokenizer of kind {:?}, and treadle knows only {}", metadata.source(), kind,
                           fmt::join(kinds, ", "));
  }
  if (kind != "bert") refuse_flags(metadata, {"normalizer.lowercase", "normalizer.strip_accents"});
  if (kind != "t5") refuse_flags(metadata, {"remove_extra_whitespaces"});
}

void read_model(const GgufMetadata& metadata, std::string_view kind, const TokenTypes& types, TokenizerSpec& spec) {
  if (kind == "bert") read_word_piece(metadata, spec);
  if (kind == "gemma4") read_gemma4(metadata, spec);
  if (kind == "gpt2") read_byte_level(metadata, spec);
  if (kind == "llama") read_sentencepiece(metadata, spec);
  if (kind == "t5") read_unigram(metadata, types, spec);
}

}  // namespace treadle

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "io/gguf.h"
#include "text/tokenizer/gguf_dialect.h"
#include "text/tokenizer/load.h"

namespace treadle {
namespace {

Vocabulary read_vocabulary(const GgufMetadata& metadata) {
  StringList spellings;
  for (const auto token : metadata.get<std::vector<std::string_view>>("tokenizer.ggml.tokens"))
    spellings.push_back(token);
  return Vocabulary(std::move(spellings));
}

std::vector<AddedToken> read_added_tokens(const GgufMetadata& metadata, const Vocabulary& vocabulary) {
  const auto types = metadata.find<std::vector<int>>("tokenizer.ggml.token_type");
  if (!types) return {};
  if (std::ssize(*types) != vocabulary.size()) {
    fail<FormatError>("{} has {} token types for {} tokens", metadata.source(), types->size(), vocabulary.size());
  }
  // GGUF has no place for rstrip, which Phi-3's chat markers need. Readers know these files by their name.
  const auto name = metadata.get_or<std::string_view>("general.name", "");
  const bool is_phi3 = std::ranges::any_of(std::array{"Phi3", "Phi-3", "Phi 3", "phi3", "phi-3"},
                                           [&](const char* each) { return name.find(each) != std::string_view::npos; });
  std::vector<AddedToken> added;
  for (TokenId token = 0; token < vocabulary.size(); ++token) {
    const auto is = [&](GgufTokenType type) { return (*types)[token] == static_cast<int>(type); };
    const bool special = is(GgufTokenType::control) || is(GgufTokenType::unknown);
    if (!special && !is(GgufTokenType::user_defined)) continue;
    const std::string_view spelling = vocabulary[token];
    const bool rstrip = is_phi3 && spelling != "<unk>" && spelling != "<s>" && spelling != "<|endoftext|>";
    added.push_back({.id = token, .special = special, .rstrip = rstrip});
  }
  return added;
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

void read_surroundings(const GgufMetadata& metadata, bool add_start_by_default, TokenizerSpec& spec) {
  const auto tokens_if = [&](std::string_view key, bool by_default, std::string_view role) -> std::vector<TokenId> {
    if (!metadata.get_or(key, by_default)) return {};
    const auto entry = spec.named_tokens.find(role);
    if (entry == spec.named_tokens.end())
      fail<FormatError>("{} adds a {}, but gives no id for it", metadata.source(), role);
    return {entry->second};
  };
  spec.prefix = tokens_if("tokenizer.ggml.add_bos_token", add_start_by_default, "bos_token");
  spec.suffix = tokens_if("tokenizer.ggml.add_eos_token", false, "eos_token");
}

void read_byte_level(const GgufMetadata& metadata, TokenizerSpec& spec) {
  const NamedPreTokenizer& named = find_pre_tokenizer(metadata);
  if (metadata.get_or("tokenizer.ggml.normalizer.nfc", named.nfc)) spec.normalizer = {NormalForm{}};
  spec.pre_tokenizer = named.steps();
  spec.decoder = {ByteAlphabet{}};
  read_surroundings(metadata, named.add_start_token, spec);

  const auto lines = metadata.get<std::vector<std::string_view>>("tokenizer.ggml.merges");
  BpeSpec model{.ignore_merges = named.ignore_merges};
  model.merges.reserve(lines.size());
  for (const std::string_view line : lines) add_merge(model, spec.vocabulary, line);
  spec.model = std::move(model);
}

SpacePrefix read_space_prefix(const GgufMetadata& metadata) {
  const auto scheme = metadata.get_or<std::string_view>("tokenizer.ggml.metaspace.prepend_scheme", "always");
  if (scheme == "never" || !metadata.get_or("tokenizer.ggml.add_space_prefix", true)) return SpacePrefix::never;
  if (scheme == "first") return SpacePrefix::first_piece;
  if (scheme == "always") return SpacePrefix::every_piece;
  fail<UnsupportedError>("{} has the unknown prepend scheme {:?}", metadata.source(), scheme);
}

void read_sentencepiece(const GgufMetadata& metadata, TokenizerSpec& spec) {
  const SpacePrefix prefix = read_space_prefix(metadata);
  spec.pre_tokenizer = sentencepiece_steps(prefix);
  spec.decoder = {Replace{Pattern::literal(kMetaSpace), " "}, ByteTokens{}};
  spec.strip_first_space = prefix != SpacePrefix::never;

  // These ids are SentencePiece's defaults.
  const TokenId unknown = spec.named_tokens.emplace("unk_token", 0).first->second;
  spec.named_tokens.emplace("bos_token", 1);
  spec.named_tokens.emplace("eos_token", 2);
  read_surroundings(metadata, true, spec);
  spec.model = BpeSpec{.scores = metadata.get<std::vector<float>>("tokenizer.ggml.scores"),
                       .byte_fallback = true,
                       .unknown = unknown,
                       .fuse_unknown = true};
}

/// A GGUF file holds one end-of-text token where the model's generation_config.json listed several, and seldom names
/// the others. They are then known by their spelling.
std::vector<TokenId> find_other_end_tokens(const TokenizerSpec& spec) {
  constexpr std::array<std::string_view, 8> spellings = {"<|eot_id|>",    "<|eom_id|>",    "<|im_end|>",
                                                         "<|end|>",       "<|endoftext|>", "<|end_of_text|>",
                                                         "<end_of_turn>", "<|EOT|>"};
  std::vector<TokenId> tokens;
  for (const auto& [role, token] : spec.named_tokens) {
    if (role == "eot_token" || role == "eom_token") tokens.push_back(token);
  }
  for (const AddedToken& token : spec.added_tokens) {
    if (std::ranges::count(spellings, spec.vocabulary[token.id]) > 0) tokens.push_back(token.id);
  }
  return tokens;
}

}  // namespace

std::optional<Tokenizer> load_tokenizer(const GgufFile& file) {
  const GgufMetadata& metadata = file.metadata();
  const auto model = metadata.get_or<std::string_view>("tokenizer.ggml.model", "none");
  if (model == "none" || model == "no_vocab") return std::nullopt;
  if (model != "gpt2" && model != "llama") {
    fail<UnsupportedError>(R"({} has a tokenizer of kind {:?}, and treadle knows only "gpt2" and "llama")",
                           metadata.source(), model);
  }
  for (const char* key : {"tokenizer.ggml.remove_extra_whitespaces", "tokenizer.ggml.normalizer.lowercase",
                          "tokenizer.ggml.normalizer.strip_accents"}) {
    if (metadata.get_or(key, false))
      fail<UnsupportedError>("{} sets {}, which treadle does not support", metadata.source(), key);
  }

  TokenizerSpec spec{.vocabulary = read_vocabulary(metadata)};
  spec.added_tokens = read_added_tokens(metadata, spec.vocabulary);
  for (const auto& [role, key] : kGgufRoles) {
    // Some converters write -1, as an unsigned number, for a token that does not exist.
    const auto id = metadata.get_or<std::int64_t>(key, -1);
    if (id != -1 && id != 0xFFFFFFFF) spec.named_tokens.emplace(role, metadata.get<int>(key));
  }
  spec.other_end_tokens = find_other_end_tokens(spec);
  model == "gpt2" ? read_byte_level(metadata, spec) : read_sentencepiece(metadata, spec);
  return Tokenizer(std::move(spec));
}

}  // namespace treadle

#include "text/tokenizer/save_gguf.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "text/tokenizer/byte_spelling.h"
#include "text/tokenizer/gguf_dialect.h"

namespace treadle {
namespace {

[[noreturn]] void fail_to_save(std::string_view part) {
  fail<UnsupportedError>("GGUF has no way to describe this tokenizer's {}. Run the model from its folder.", part);
}

void save_tokens(const TokenizerSpec& spec, std::int64_t rows, GgufMetadata& metadata) {
  const auto& model = std::get<BpeSpec>(spec.model);
  std::vector<std::string> tokens;
  std::vector<std::int32_t> types;
  for (TokenId token = 0; token < rows; ++token) {
    const std::string_view spelling = spec.vocabulary.contains(token) ? spec.vocabulary[token] : "";
    GgufTokenType type = spelling.empty() ? GgufTokenType::unused : GgufTokenType::normal;
    if (model.byte_fallback && from_byte_token(spelling)) type = GgufTokenType::byte;
    tokens.push_back(spelling.empty() ? fmt::format("[PAD{}]", token) : std::string(spelling));
    types.push_back(static_cast<std::int32_t>(type));
  }
  for (const AddedToken& token : spec.added_tokens) {
    const GgufTokenType special = token.id == model.unknown ? GgufTokenType::unknown : GgufTokenType::control;
    types[token.id] = static_cast<std::int32_t>(token.special ? special : GgufTokenType::user_defined);
  }
  const auto has_rules = [](const AddedToken& token) { return token.lstrip || token.rstrip || token.single_word; };
  if (const auto token = std::ranges::find_if(spec.added_tokens, has_rules); token != spec.added_tokens.end()) {
    log(LogLevel::warning, "GGUF cannot keep lstrip, rstrip or single_word, so text beside {:?} may give other tokens",
        spec.vocabulary[token->id]);
  }
  metadata.set("tokenizer.ggml.tokens", tokens);
  metadata.set("tokenizer.ggml.token_type", types);
}

void save_roles(const TokenizerSpec& spec, GgufMetadata& metadata) {
  auto named = spec.named_tokens;
  const auto save_addition = [&](std::string_view key, const char* role, const std::vector<TokenId>& tokens) {
    if (tokens.size() > 1 || (!tokens.empty() && named.emplace(role, tokens[0]).first->second != tokens[0])) {
      fail_to_save("post-processor");
    }
    metadata.set(key, !tokens.empty());
  };
  save_addition("tokenizer.ggml.add_bos_token", "bos_token", spec.prefix);
  save_addition("tokenizer.ggml.add_eos_token", "eos_token", spec.suffix);
  if (const auto unknown = std::get<BpeSpec>(spec.model).unknown) named.emplace("unk_token", *unknown);
  for (const auto& [role, key] : kGgufRoles) {
    if (const auto entry = named.find(role); entry != named.end())
      metadata.set(key, static_cast<std::uint32_t>(entry->second));
  }
}

void save_byte_level(const TokenizerSpec& spec, GgufMetadata& metadata) {
  const auto& model = std::get<BpeSpec>(spec.model);
  const auto table = named_pre_tokenizers();
  const auto named = std::ranges::find_if(table, [&](const NamedPreTokenizer& entry) {
    return entry.ignore_merges == model.ignore_merges && entry.steps() == spec.pre_tokenizer;
  });
  if (named == table.end()) fail_to_save("pre-tokenizer");
  const bool nfc = spec.normalizer == std::vector<NormalizerStep>{NormalForm{}};
  if (!nfc && !spec.normalizer.empty()) fail_to_save("normaliser");

  std::vector<std::string> merges;
  merges.reserve(model.merges.size());
  for (const BpeSpec::Merge& merge : model.merges) {
    merges.push_back(fmt::format("{} {}", spec.vocabulary[merge.left], spec.vocabulary[merge.right]));
  }
  metadata.set("tokenizer.ggml.model", "gpt2");
  metadata.set("tokenizer.ggml.pre", named->names.front());
  metadata.set("tokenizer.ggml.normalizer.nfc", nfc);
  metadata.set("tokenizer.ggml.merges", merges);
}

SpacePrefix find_space_prefix(const TokenizerSpec& spec) {
  std::vector<PreTokenizerStep> steps;
  for (const NormalizerStep& step : spec.normalizer) {
    if (!std::holds_alternative<Prepend>(step) && !std::holds_alternative<Replace>(step)) fail_to_save("normaliser");
    if (const auto* prepend = std::get_if<Prepend>(&step)) steps.emplace_back(*prepend);
    if (const auto* replace = std::get_if<Replace>(&step)) steps.emplace_back(*replace);
  }
  steps.insert(steps.end(), spec.pre_tokenizer.begin(), spec.pre_tokenizer.end());
  for (const SpacePrefix prefix : {SpacePrefix::never, SpacePrefix::every_piece, SpacePrefix::first_piece}) {
    if (steps == sentencepiece_steps(prefix)) return prefix;
  }
  fail_to_save("pre-tokenizer");
}

/// Scores let any two tokens that spell a third be joined. The merges of a SentencePiece model list every such pair,
/// but those of a model from another trainer may not.
void warn_of_unlisted_merges(const TokenizerSpec& spec) {
  const auto& model = std::get<BpeSpec>(spec.model);
  if (!model.scores.empty()) return;
  std::vector<bool> added(spec.vocabulary.size());
  for (const AddedToken& token : spec.added_tokens) added[token.id] = true;
  std::size_t pairs = 0;
  for (TokenId token = 0; token < spec.vocabulary.size(); ++token) {
    const std::string_view spelling = spec.vocabulary[token];
    if (added[token] || from_byte_token(spelling)) continue;
    for (std::size_t cut = 1; cut < spelling.size(); ++cut) {
      if (spec.vocabulary.find(spelling.substr(0, cut)) && spec.vocabulary.find(spelling.substr(cut))) ++pairs;
    }
  }
  if (pairs <= model.merges.size()) return;
  log(LogLevel::warning, "GGUF's scores allow {} merges that this tokenizer lacks, so some text may give other tokens",
      pairs - model.merges.size());
}

void save_sentencepiece(const TokenizerSpec& spec, std::int64_t rows, GgufMetadata& metadata) {
  const auto& model = std::get<BpeSpec>(spec.model);
  const SpacePrefix prefix = find_space_prefix(spec);
  if (model.ignore_merges) fail_to_save("ignore_merges");
  warn_of_unlisted_merges(spec);

  // The merges were listed in the order of their results' scores, so a token's first merge gives its score back.
  std::vector<float> scores = model.scores;
  scores.resize(rows, -1e9F);
  for (std::size_t rank = model.merges.size(); rank-- > 0;)
    scores[model.merges[rank].result] = -static_cast<float>(rank);
  metadata.set("tokenizer.ggml.model", "llama");
  metadata.set("tokenizer.ggml.pre", "default");
  metadata.set("tokenizer.ggml.add_space_prefix", prefix != SpacePrefix::never);
  if (prefix == SpacePrefix::first_piece) metadata.set("tokenizer.ggml.metaspace.prepend_scheme", "first");
  metadata.set("tokenizer.ggml.scores", scores);
}

}  // namespace

void save_tokenizer(const Tokenizer& tokenizer, std::int64_t rows, GgufMetadata& metadata) {
  if (tokenizer.size() > rows) {
    fail<ValueError>("the tokenizer has {} tokens, but the model has embeddings for only {}", tokenizer.size(), rows);
  }
  const TokenizerSpec& spec = tokenizer.spec();
  if (!std::holds_alternative<BpeSpec>(spec.model)) fail_to_save("model");
  std::get<BpeSpec>(spec.model).byte_fallback ? save_sentencepiece(spec, rows, metadata)
                                              : save_byte_level(spec, metadata);
  save_tokens(spec, rows, metadata);
  save_roles(spec, metadata);
}

}  // namespace treadle

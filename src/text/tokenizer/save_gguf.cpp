#include "text/tokenizer/save_gguf.h"

#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "text/tokenizer/byte_spelling.h"
#include "text/tokenizer/gguf_dialect.h"
#include "text/tokenizer/gguf_models.h"

namespace treadle {
namespace {

TokenTypes types_of(const TokenizerSpec& spec, std::int64_t rows) {
  const auto* bpe = std::get_if<BpeSpec>(&spec.model);
  TokenTypes types(rows, GgufTokenType::unused);
  for (TokenId token = 0; token < spec.vocabulary.size(); ++token) {
    const bool is_byte = bpe != nullptr && bpe->byte_fallback && from_byte_token(spec.vocabulary[token]);
    if (!spec.vocabulary[token].empty()) types[token] = is_byte ? GgufTokenType::byte : GgufTokenType::normal;
  }
  for (const AddedToken& token : spec.added_tokens) {
    const GgufTokenType special = token.id == unknown_token(spec) ? GgufTokenType::unknown : GgufTokenType::control;
    types[token.id] = token.special ? special : GgufTokenType::user_defined;
  }
  return types;
}

void save_tokens(const TokenizerSpec& spec, std::int64_t rows, GgufMetadata& metadata) {
  const auto* word_piece = std::get_if<WordPieceSpec>(&spec.model);
  std::vector<std::string> tokens;
  std::vector<std::int32_t> types;
  for (const GgufTokenType type : types_of(spec, rows)) {
    const auto token = static_cast<TokenId>(tokens.size());
    types.push_back(static_cast<std::int32_t>(type));
    if (type == GgufTokenType::unused) {
      tokens.push_back(fmt::format("[PAD{}]", token));
    } else if (type == GgufTokenType::normal && word_piece != nullptr) {
      tokens.push_back(to_gguf_piece(spec.vocabulary[token], word_piece->continuation));
      if (from_gguf_piece(tokens.back()) != spec.vocabulary[token]) fail_to_save(fmt::format("token {}", token));
    } else {
      tokens.emplace_back(spec.vocabulary[token]);
    }
  }
  metadata.set("tokenizer.ggml.tokens", tokens);
  metadata.set("tokenizer.ggml.token_type", types);
}

void save_token_rules(const TokenizerSpec& spec, GgufMetadata& metadata) {
  for (const auto& [flag, key] : kGgufTokenRules) {
    std::vector<std::int32_t> ids;
    for (const AddedToken& token : spec.added_tokens) {
      if (token.*flag) ids.push_back(token.id);
    }
    if (ids.empty()) continue;
    metadata.set(key, ids);
    log(LogLevel::warning, "only treadle reads {}, so other programs may give other tokens for text beside {:?}", key,
        spec.vocabulary[ids[0]]);
  }
}

void save_roles(const TokenizerSpec& spec, GgufMetadata& metadata) {
  if (spec.prefix.size() > 1 || spec.suffix.size() > 1) fail_to_save("post-processor");
  auto named = spec.named_tokens;
  // GGUF adds only the tokens in these roles. One that loses the end's role still ends a reply.
  if (!spec.prefix.empty()) {
    if (named.emplace("bos_token", spec.prefix[0]).first->second != spec.prefix[0]) fail_to_save("post-processor");
  }
  if (!spec.suffix.empty()) {
    TokenId& end = named.emplace("eos_token", spec.suffix[0]).first->second;
    if (end != spec.suffix[0]) named.emplace("eot_token", std::exchange(end, spec.suffix[0]));
  }
  const bool is_word_piece = std::holds_alternative<WordPieceSpec>(spec.model);
  const bool doubled = !spec.suffix.empty() && spec.pair == pair_parts(spec, PairStyle::roberta);
  if (is_word_piece) named["cls_token"] = spec.prefix[0];
  if (is_word_piece || doubled) named["sep_token"] = spec.suffix[0];
  if (const std::optional<TokenId> unknown = unknown_token(spec)) named["unk_token"] = *unknown;

  metadata.set("tokenizer.ggml.add_bos_token", !spec.prefix.empty());
  metadata.set("tokenizer.ggml.add_eos_token", !spec.suffix.empty());
  if (!spec.suffix.empty()) metadata.set("tokenizer.ggml.add_sep_token", doubled);
  if (!spec.prefix.empty() && !spec.suffix.empty() && !doubled &&
      spec.pair != pair_parts(spec, is_word_piece ? PairStyle::bert : PairStyle::repeated)) {
    log(LogLevel::warning, "GGUF cannot keep this tokenizer's template for a pair, so pairs will give other tokens");
  }
  if (spec.truncate_left) metadata.set("tokenizer.treadle.truncate_left", true);
  for (const auto& [role, key] : kGgufRoles) {
    if (const auto entry = named.find(role); entry != named.end())
      metadata.set(key, static_cast<std::uint32_t>(entry->second));
  }
}

}  // namespace

void save_tokenizer(const Tokenizer& tokenizer, std::int64_t rows, GgufMetadata& metadata) {
  if (tokenizer.size() > rows) {
    fail<ValueError>("the tokenizer has {} tokens, but the model has embeddings for only {}", tokenizer.size(), rows);
  }
  const TokenizerSpec& spec = tokenizer.spec();
  save_model(spec, rows, metadata);
  save_tokens(spec, rows, metadata);
  save_token_rules(spec, metadata);
  save_roles(spec, metadata);
}

}  // namespace treadle

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "io/gguf.h"
#include "text/tokenizer/gguf_dialect.h"
#include "text/tokenizer/gguf_models.h"
#include "text/tokenizer/load.h"

namespace treadle {
namespace {

TokenTypes read_types(const GgufMetadata& metadata) {
  const auto count = static_cast<std::size_t>(metadata.value("tokenizer.ggml.tokens").count);
  TokenTypes types(count, GgufTokenType::normal);
  const auto stored = metadata.find<std::vector<int>>("tokenizer.ggml.token_type");
  if (!stored) return types;
  if (stored->size() != count) {
    fail<FormatError>("{} has {} token types for {} tokens", metadata.source(), stored->size(), count);
  }
  std::ranges::transform(*stored, types.begin(), [](int type) { return static_cast<GgufTokenType>(type); });
  return types;
}

Vocabulary read_vocabulary(const GgufMetadata& metadata, std::string_view kind, const TokenTypes& types) {
  StringList spellings;
  for (const auto token : metadata.get<std::vector<std::string_view>>("tokenizer.ggml.tokens")) {
    const GgufTokenType type = types[spellings.size()];
    const bool is_piece =
        type == GgufTokenType::normal || (type == GgufTokenType::user_defined && token.starts_with(kMetaSpace));
    if (kind == "bert" && is_piece) {
      spellings.push_back(from_gguf_piece(token));
    } else {
      // A Unigram model gives any token whose spelling it meets, so padding must have none.
      spellings.push_back(kind == "t5" && type == GgufTokenType::unused ? "" : token);
    }
  }
  return Vocabulary(std::move(spellings));
}

std::vector<AddedToken> read_added_tokens(const GgufMetadata& metadata, const TokenTypes& types,
                                          const Vocabulary& vocabulary) {
  // GGUF has no place for rstrip, which Phi-3's chat markers need. Readers know these files by their name.
  const auto name = metadata.get_or<std::string_view>("general.name", "");
  const bool is_phi3 = std::ranges::any_of(std::array{"Phi3", "Phi-3", "Phi 3", "phi3", "phi-3"},
                                           [&](const char* each) { return name.find(each) != std::string_view::npos; });
  std::vector<AddedToken> added;
  for (TokenId token = 0; token < vocabulary.size(); ++token) {
    const bool special = types[token] == GgufTokenType::control || types[token] == GgufTokenType::unknown;
    if (!special && types[token] != GgufTokenType::user_defined) continue;
    const std::string_view spelling = vocabulary[token];
    const bool rstrip = is_phi3 && spelling != "<unk>" && spelling != "<s>" && spelling != "<|endoftext|>";
    added.push_back({.id = token, .special = special, .rstrip = rstrip});
  }
  for (const auto& [flag, key] : kGgufTokenRules) {
    std::optional<std::vector<int>> ids = metadata.find<std::vector<int>>(key);
    if (!ids) continue;
    std::ranges::sort(*ids);
    for (AddedToken& token : added) token.*flag = std::ranges::binary_search(*ids, token.id);
  }
  return added;
}

/// A GGUF file holds one end-of-text token where the model's generation_config.json listed several, and seldom names
/// the others. They are then known by their spelling.
std::vector<TokenId> find_other_end_tokens(const TokenizerSpec& spec) {
  constexpr std::array<std::string_view, 11> spellings = {
      "<|eot_id|>",    "<|eom_id|>", "<|im_end|>", "<|end|>", "<|endoftext|>",   "<|end_of_text|>",
      "<end_of_turn>", "<|EOT|>",    "<eos>",      "<turn|>", "<|tool_response>"};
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
  const auto kind = metadata.get_or<std::string_view>("tokenizer.ggml.model", "none");
  if (kind == "none" || kind == "no_vocab") return std::nullopt;
  check_kind(metadata, kind);

  const TokenTypes types = read_types(metadata);
  TokenizerSpec spec{.vocabulary = read_vocabulary(metadata, kind, types)};
  spec.added_tokens = read_added_tokens(metadata, types, spec.vocabulary);
  for (const auto& [role, key] : kGgufRoles) {
    // Some converters write -1, as an unsigned number, for a token that does not exist.
    const auto id = metadata.get_or<std::int64_t>(key, -1);
    if (id != -1 && id != 0xFFFFFFFF) spec.named_tokens.emplace(role, metadata.get<int>(key));
  }
  spec.truncate_left = metadata.get_or("tokenizer.treadle.truncate_left", false);
  spec.other_end_tokens = find_other_end_tokens(spec);
  read_model(metadata, kind, types, spec);
  return Tokenizer(std::move(spec));
}

}  // namespace treadle

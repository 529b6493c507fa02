#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/marked_text.h"
#include "text/tokenizer/token_id.h"

namespace treadle {

struct TokenizerSpec;

struct EncodeOptions {
  /// Puts the tokenizer's own tokens around the text, such as the start token, unless the text has them there already.
  bool add_special = true;
  /// Reads the spelling of a special token as that token, and not as text.
  bool parse_special = true;
};

struct DecodeOptions {
  /// Leaves special tokens out.
  bool skip_special = false;
  /// The tokens follow other text, so the first keeps the space that SentencePiece would drop from the start.
  bool continues_text = false;
};

/// Turns text into tokens and back; load.h makes one from a model's files. Copies share their tables, and any number of
/// threads may use one at once.
class Tokenizer {
 public:
  /// Throws FormatError if the description contradicts itself.
  explicit Tokenizer(TokenizerSpec spec);

  /// Throws FormatError, naming the offset, if the text is not UTF-8.
  std::vector<TokenId> encode(std::string_view text, EncodeOptions options = {}) const;

  /// The same, but the user's ranges never give a special token, nor an added token that is spelt like a marker.
  std::vector<TokenId> encode(const MarkedText& text, EncodeOptions options = {}) const;

  /// Valid UTF-8, with U+FFFD for bytes that form no character. Throws IndexError for an id outside the vocabulary,
  /// as does every function below that takes one.
  std::string decode(std::span<const TokenId> tokens, DecodeOptions options = {}) const;

  /// The bytes that a token stands for in the middle of a text. They may be part of a character.
  std::string bytes(TokenId token) const;

  /// The token as the vocabulary spells it, such as "Ġthe".
  std::string_view spelling(TokenId token) const;
  std::optional<TokenId> find(std::string_view spelling) const;
  bool is_special(TokenId token) const;

  /// One more than the highest id. A model's embedding table may have more rows.
  std::int64_t size() const;

  /// The token in a role: "bos_token", "eos_token", "unk_token", "pad_token" and so on.
  std::optional<TokenId> named(std::string_view role) const;

  /// The spelling of the token in each role, which chat templates take as variables.
  std::map<std::string, std::string> named_spellings() const;

  /// The tokens that end a reply as far as the tokenizer knows: end of text, of turn and of message.
  std::vector<TokenId> end_tokens() const;

  const TokenizerSpec& spec() const;

 private:
  struct Pipeline;
  std::shared_ptr<const Pipeline> pipeline_;
};

}  // namespace treadle

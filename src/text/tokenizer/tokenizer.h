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

struct InputOptions {
  /// The most tokens, the tokenizer's own included. Texts are cut to fit, the longer one first. Unset, nothing is cut.
  std::optional<std::int64_t> truncate_to;
  /// As in EncodeOptions.
  bool parse_special = true;
};

/// All that an encoder takes for a text or a pair.
struct EncodedInput {
  std::vector<TokenId> tokens;
  /// The segment of each token, which transformers calls its token type.
  std::vector<std::int32_t> segments;
  /// How many tokens truncation took away. A caller that truncates tells its user of these.
  std::int64_t truncated = 0;
};

struct LocatedTokens {
  std::vector<TokenId> tokens;
  /// The whole characters that each came from, or {0, 0} for the tokenizer's own.
  std::vector<ByteRange> offsets;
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

  /// encode(), with the offsets that `tokenizers` gives when it does not trim them.
  LocatedTokens encode_with_offsets(std::string_view text, EncodeOptions options = {}) const;

  /// A text with the tokenizer's own tokens around it, as in "[CLS] text [SEP]", even if it holds them already. Throws
  /// ValueError if `truncate_to` leaves no room for those, and otherwise as encode() does.
  EncodedInput encode_input(std::string_view text, InputOptions options = {}) const;

  /// The same for two texts, as in "[CLS] first [SEP] second [SEP]". Throws UnsupportedError if the tokenizer's files
  /// rule a pair out.
  EncodedInput encode_pair(std::string_view first, std::string_view second, InputOptions options = {}) const;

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

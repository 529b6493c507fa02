#pragma once

// What a tokenizer does, as plain data. tokenizer.json and GGUF metadata are both read into a TokenizerSpec, and the
// many parts that they can name come down to the few steps here.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "text/tokenizer/character_map.h"
#include "text/tokenizer/pattern.h"
#include "text/tokenizer/vocabulary.h"

namespace treadle {

/// Brings text to a Unicode normal form.
struct NormalForm {
  bool compose = true;
  bool compatibility = false;

  bool operator==(const NormalForm&) const = default;
};

/// Changes characters one at a time.
enum class CharacterRule : std::uint8_t {
  clean,            ///< drops control characters, and turns all white space into spaces
  isolate_chinese,  ///< puts spaces around each ideograph
  drop_accents,     ///< drops the marks that take no room of their own
  lowercase,
};

/// Puts `prefix` before a piece.
struct Prepend {
  std::string prefix;
  bool unless_present = false;
  bool first_piece_only = false;

  bool operator==(const Prepend&) const = default;
};

struct Replace {
  Pattern pattern;
  std::string content;

  bool operator==(const Replace&) const = default;
};

/// Spells each byte as a printable character, as GPT-2 does. In a decoder, the reverse.
struct ByteAlphabet {
  bool operator==(const ByteAlphabet&) const = default;
};

/// Cuts a piece into several.
struct Split {
  /// What becomes of a match.
  enum class Behavior : std::uint8_t { isolated, removed, merged_with_previous, merged_with_next, contiguous };

  Pattern pattern;
  Behavior behavior = Behavior::isolated;
  /// Treats what lies between the matches as the matches.
  bool invert = false;

  bool operator==(const Split&) const = default;
};

/// Reads a token such as "<0x0A>" as that byte.
struct ByteTokens {};

using NormalizerStep = std::variant<NormalForm, CharacterRule, CharacterMap, Prepend, Replace>;
using PreTokenizerStep = std::variant<Prepend, Replace, ByteAlphabet, Split>;
using DecoderStep = std::variant<Prepend, Replace, ByteAlphabet, ByteTokens>;

/// A token that is found in the text before anything else cuts it.
struct AddedToken {
  TokenId id = 0;
  bool special = false;
  /// Is looked for after the normaliser has run, not before.
  bool normalized = false;
  /// Swallows the white space on its left, or on its right.
  bool lstrip = false;
  bool rstrip = false;
  /// Counts only where no letter or digit touches it.
  bool single_word = false;
};

/// Byte-pair encoding: a word starts as characters, and the best pair of neighbours is joined until none is left.
struct BpeSpec {
  struct Merge {
    TokenId left = 0;
    TokenId right = 0;
    TokenId result = 0;
  };

  /// The pairs that may be joined, best first.
  std::vector<Merge> merges;
  /// SentencePiece's way, in place of `merges`: any pair that spells a token may be joined, highest score first.
  std::vector<float> scores;
  /// A word that is in the vocabulary is one token, whether or not merges lead to it.
  bool ignore_merges = false;
  /// A character without a token becomes tokens such as "<0xE2>", failing that `unknown`, and failing that nothing.
  bool byte_fallback = false;
  std::optional<TokenId> unknown;
  /// A run of unknown characters becomes one token.
  bool fuse_unknown = false;
};

/// WordPiece: the longest token that fits is taken, again and again. A word that cannot be finished so is `unknown`.
struct WordPieceSpec {
  TokenId unknown = 0;
  /// Starts the spelling of every token of a word but the first.
  std::string continuation = "##";
  /// A word of more characters is `unknown` too.
  std::int64_t longest_word = 100;
};

/// A unigram language model: a word becomes the tokens whose scores have the highest sum.
struct UnigramSpec {
  /// By id. Tokens past the end are no part of the model.
  std::vector<double> scores;
  /// Stands for a run of characters that have no token.
  TokenId unknown = 0;
};

/// A stretch of the input that two texts make: one of the texts, or tokens of the tokenizer's own.
struct PairPart {
  enum class Kind : std::uint8_t { first_text, second_text, tokens };

  Kind kind = Kind::tokens;
  std::vector<TokenId> tokens;
  std::int32_t segment = 0;

  bool operator==(const PairPart&) const = default;
};

/// The stages, in the order in which text passes through them.
struct TokenizerSpec {
  /// Every token, the added ones too.
  Vocabulary vocabulary;
  std::vector<AddedToken> added_tokens;
  std::vector<NormalizerStep> normalizer;
  std::vector<PreTokenizerStep> pre_tokenizer;
  std::variant<BpeSpec, WordPieceSpec, UnigramSpec> model;
  /// What EncodeOptions::add_special puts before and after the text.
  std::vector<TokenId> prefix;
  std::vector<TokenId> suffix;
  /// The same for two texts.
  std::vector<PairPart> pair = {{PairPart::Kind::first_text, {}, 0}, {PairPart::Kind::second_text, {}, 1}};
  /// Truncation keeps the end of a text, not its start.
  bool truncate_left = false;

  /// Turns one token's spelling into bytes.
  std::vector<DecoderStep> decoder;
  /// A space at the very start of decoded text is dropped.
  bool strip_first_space = false;

  /// By role, such as "bos_token".
  std::map<std::string, TokenId, std::less<>> named_tokens;
  /// The tokens other than "eos_token" that end a reply.
  std::vector<TokenId> other_end_tokens;
};

/// SentencePiece's spelling of a space.
inline constexpr const char* kMetaSpace = "\u2581";

/// The patterns by which a ByteLevel and a Digits pre-tokenizer split.
inline constexpr const char* kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
inline constexpr const char* kDigitPattern = R"(\p{N})";

/// White space: anywhere, at the start, and at the end. The last is tried once for each run, to stay linear.
inline constexpr const char* kSpacePattern = R"(\s+)";
inline constexpr const char* kLeadingSpacePattern = R"(\A\s+)";
inline constexpr const char* kTrailingSpacePattern = R"((?<!\s)\s++\z)";

/// The token that the model gives for what it cannot spell, if it has one.
std::optional<TokenId> unknown_token(const TokenizerSpec& spec);

/// How a pair is laid out, where A and B are the texts.
enum class PairStyle : std::uint8_t {
  bert,      ///< prefix A suffix B suffix, with B and its suffix in segment 1
  roberta,   ///< prefix A suffix suffix B suffix
  repeated,  ///< prefix A suffix prefix B suffix
};

/// The parts of a pair, made of the prefix and suffix that `spec` has.
std::vector<PairPart> pair_parts(const TokenizerSpec& spec, PairStyle style);

/// Appends the merge of two spellings. Throws FormatError if either, or both joined, is not in the vocabulary.
void add_merge(BpeSpec& model, const Vocabulary& vocabulary, std::string_view left, std::string_view right);

/// The same for a merge written as "left right".
void add_merge(BpeSpec& model, const Vocabulary& vocabulary, std::string_view line);

}  // namespace treadle

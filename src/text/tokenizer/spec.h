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

#include "text/tokenizer/pattern.h"
#include "text/tokenizer/vocabulary.h"

namespace treadle {

/// Brings text to a Unicode normal form.
struct NormalForm {
  bool compose = true;
  bool compatibility = false;

  bool operator==(const NormalForm&) const = default;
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

using NormalizerStep = std::variant<NormalForm, Prepend, Replace>;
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

/// The stages, in the order in which text passes through them.
struct TokenizerSpec {
  /// Every token, the added ones too.
  Vocabulary vocabulary;
  std::vector<AddedToken> added_tokens;
  std::vector<NormalizerStep> normalizer;
  std::vector<PreTokenizerStep> pre_tokenizer;
  std::variant<BpeSpec> model;
  /// What EncodeOptions::add_special puts before and after the text.
  std::vector<TokenId> prefix;
  std::vector<TokenId> suffix;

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

/// Appends the merge of two spellings. Throws FormatError if either, or both joined, is not in the vocabulary.
void add_merge(BpeSpec& model, const Vocabulary& vocabulary, std::string_view left, std::string_view right);

/// The same for a merge written as "left right".
void add_merge(BpeSpec& model, const Vocabulary& vocabulary, std::string_view line);

}  // namespace treadle

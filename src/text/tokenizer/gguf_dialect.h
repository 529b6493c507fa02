#pragma once

// How GGUF metadata describes a tokenizer: the tables that reading and writing share.

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/spec.h"

namespace treadle {

/// The values of tokenizer.ggml.token_type.
enum class GgufTokenType : std::uint8_t { normal = 1, unknown, control, user_defined, unused, byte };

struct GgufRole {
  std::string_view role;
  std::string_view key;
};

inline constexpr std::array<GgufRole, 9> kGgufRoles = {{
    {"bos_token", "tokenizer.ggml.bos_token_id"},
    {"eos_token", "tokenizer.ggml.eos_token_id"},
    {"eot_token", "tokenizer.ggml.eot_token_id"},
    {"eom_token", "tokenizer.ggml.eom_token_id"},
    {"unk_token", "tokenizer.ggml.unknown_token_id"},
    {"sep_token", "tokenizer.ggml.seperator_token_id"},  // The format's own spelling.
    {"pad_token", "tokenizer.ggml.padding_token_id"},
    {"cls_token", "tokenizer.ggml.cls_token_id"},
    {"mask_token", "tokenizer.ggml.mask_token_id"},
}};

/// A rule of added tokens for which GGUF has no key, and the one in which treadle lists the ids that follow it.
struct GgufTokenRule {
  bool AddedToken::* flag;
  std::string_view key;
};

inline constexpr std::array<GgufTokenRule, 3> kGgufTokenRules = {{
    {&AddedToken::lstrip, "tokenizer.treadle.lstrip_token_ids"},
    {&AddedToken::rstrip, "tokenizer.treadle.rstrip_token_ids"},
    {&AddedToken::single_word, "tokenizer.treadle.single_word_token_ids"},
}};

/// What a value of tokenizer.ggml.pre stands for in a byte-level BPE.
struct NamedPreTokenizer {
  /// The first is the one to write.
  std::vector<std::string_view> names;
  /// Each cuts the pieces that the one before it left.
  std::vector<std::string_view> patterns;
  bool ignore_merges = false;
  /// The defaults for keys that a file may leave out.
  bool add_start_token = false;
  bool nfc = false;

  std::vector<PreTokenizerStep> steps() const;
};

std::span<const NamedPreTokenizer> named_pre_tokenizers();

/// Where a SentencePiece tokenizer puts a space before text.
enum class SpacePrefix : std::uint8_t {
  never,
  every_piece,  ///< at the start and after each added token, even before another space
  first_piece,  ///< at the start, unless a space is there
};

/// The normaliser and pre-tokenizer of a SentencePiece BPE, as one list.
std::vector<PreTokenizerStep> sentencepiece_steps(SpacePrefix prefix);

/// The pre-tokenizer of a Unigram model. Where extra spaces are dropped, every word gets one, whatever `space_prefix`.
std::vector<PreTokenizerStep> unigram_steps(bool space_prefix, bool drop_extra_spaces);

/// A WordPiece vocabulary in GGUF marks the first piece of a word, with SentencePiece's space, and not the later ones.
std::string to_gguf_piece(std::string_view spelling, std::string_view continuation);

/// The reverse, with "##" as the continuation.
std::string from_gguf_piece(std::string_view spelling);

}  // namespace treadle

#pragma once

// What BERT does to text before and after WordPiece, whichever kind of file asks for it.

#include <optional>
#include <string>
#include <vector>

#include "text/tokenizer/spec.h"

namespace treadle {

struct BertOptions {
  bool clean = true;
  bool isolate_chinese = true;
  bool strip_accents = true;
  bool lowercase = true;
};

std::vector<NormalizerStep> bert_normalizer(BertOptions options);

/// Cuts at white space, which is dropped, and around each punctuation mark.
Split bert_pre_tokenizer();

/// Puts a space before each token that does not start with `continuation`. With `tidy`, none goes before a full stop,
/// a comma and the like.
std::vector<DecoderStep> word_piece_decoder(const std::string& continuation, bool tidy);

/// What a character becomes, or nothing if it stays.
std::optional<std::string> apply_rule(CharacterRule rule, char32_t character);

}  // namespace treadle

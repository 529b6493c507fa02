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

/// The reverse, or nothing for a normaliser that is not BERT's.
std::optional<BertOptions> find_bert_options(const std::vector<NormalizerStep>& normalizer);

/// Cuts at white space, which is dropped, and around each punctuation mark.
Split bert_pre_tokenizer();

/// Sets the normaliser, the pre-tokenizer, the decoder and the surroundings, for files that do not spell them out.
void use_bert_steps(BertOptions options, TokenId start, TokenId separator, TokenizerSpec& spec);

/// Puts a space before each token that does not start with `continuation`. With `tidy`, none goes before a full stop,
/// a comma and the like.
std::vector<DecoderStep> word_piece_decoder(const std::string& continuation, bool tidy);

/// What a character becomes, or nothing if it stays.
std::optional<std::string> apply_rule(CharacterRule rule, char32_t character);

}  // namespace treadle

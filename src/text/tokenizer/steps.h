#pragma once

// Runs the steps of spec.h that cut a text into words, and those that decode a token.

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "text/tokenizer/rewriting.h"
#include "text/tokenizer/spec.h"

namespace treadle {

using WordVisitor = std::function<void(std::string_view word, Origins origins)>;

/// Calls `visit` with each word of a piece of text. `first` says that the piece starts the whole text.
void pre_tokenize(std::span<const PreTokenizerStep> steps, std::string_view piece, Origins origins, bool first,
                  const WordVisitor& visit);

/// The bytes that a token's spelling stands for.
std::string decode_spelling(std::span<const DecoderStep> steps, std::string_view spelling);

}  // namespace treadle

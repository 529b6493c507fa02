#pragma once

#include <map>
#include <string>

#include "io/json.h"
#include "text/tokenizer/spec.h"

namespace treadle {

/// Fills in the vocabulary and the model from the "model" of a tokenizer.json, and the spellings of the added tokens.
void read_model(const JsonValue& model, const std::map<TokenId, std::string>& added, TokenizerSpec& spec);

/// A vocabulary of the spellings at their indices, and of the added ones. Throws FormatError, naming `source`, if two
/// claim one id.
Vocabulary vocabulary_with(std::vector<std::string_view> spellings, const std::map<TokenId, std::string>& added,
                           const std::string& source);

}  // namespace treadle

#pragma once

#include <cstdint>

#include "io/gguf_metadata.h"
#include "text/tokenizer/tokenizer.h"

namespace treadle {

/// Sets the tokenizer.ggml.* keys. Readers take the vocabulary's size for that of the embedding table, so it is padded
/// with unused tokens to `rows`. Throws UnsupportedError for a pipeline that GGUF has no name for, and ValueError if
/// there are more tokens than rows. Set general.architecture first: Gemma 4 has a kind of vocabulary of its own.
void save_tokenizer(const Tokenizer& tokenizer, std::int64_t rows, GgufMetadata& metadata);

}  // namespace treadle

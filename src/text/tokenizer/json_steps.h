#pragma once

// Reads the stages of a tokenizer.json that surround its model. A part that is unknown is an UnsupportedError.

#include "io/json.h"
#include "text/tokenizer/spec.h"

namespace treadle {

/// Fills in the normaliser, the pre-tokenizer, what surrounds a text or a pair, and the decoder.
void read_steps(const JsonValue& document, TokenizerSpec& spec);

/// Throws an UnsupportedError that names the key and its value.
[[noreturn]] void refuse(const JsonValue& value);

}  // namespace treadle

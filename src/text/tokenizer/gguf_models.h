#pragma once

// The part of GGUF metadata that depends on the kind of tokenizer, which tokenizer.ggml.model names: the model, and the
// steps around it.

#include <cstdint>
#include <string_view>
#include <vector>

#include "io/gguf_metadata.h"
#include "text/tokenizer/gguf_dialect.h"

namespace treadle {

using TokenTypes = std::vector<GgufTokenType>;

/// Throws UnsupportedError for an unknown kind, or a setting that the kind does not have here.
void check_kind(const GgufMetadata& metadata, std::string_view kind);

/// Completes a description that has its vocabulary, added tokens and roles.
void read_model(const GgufMetadata& metadata, std::string_view kind, const TokenTypes& types, TokenizerSpec& spec);

/// The reverse, for a vocabulary padded to `rows`.
void save_model(const TokenizerSpec& spec, std::int64_t rows, GgufMetadata& metadata);

/// Throws an UnsupportedError that names the part.
[[noreturn]] void fail_to_save(std::string_view part);

}  // namespace treadle

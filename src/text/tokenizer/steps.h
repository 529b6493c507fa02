#pragma once

// Runs the steps of spec.h.

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/spec.h"

namespace treadle {

/// For each byte of a text, whether it came from a user. Empty if none did.
using UserBytes = std::vector<bool>;

/// Whether any byte in [begin, end) came from a user.
bool any_from_user(const UserBytes& user, std::size_t begin, std::size_t end);

/// Normalises the text and keeps `user` in step: what replaces a user's bytes is the user's too.
std::string normalize(std::span<const NormalizerStep> steps, std::string_view text, UserBytes& user);

/// Calls `visit` with each word of a piece of text. `first` says that the piece starts the whole text.
void pre_tokenize(std::span<const PreTokenizerStep> steps, std::string_view piece, bool first,
                  const std::function<void(std::string_view)>& visit);

/// The bytes that a token's spelling stands for.
std::string decode_spelling(std::span<const DecoderStep> steps, std::string_view spelling);

}  // namespace treadle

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

/// For each byte of a text, the character of the original that it stands for. Empty if nobody asks.
using Origins = std::span<const ByteRange>;

/// Those of the bytes [begin, end).
inline Origins slice(Origins origins, std::size_t begin, std::size_t end) {
  return origins.empty() ? origins : origins.subspan(begin, end - begin);
}

/// A text on its way through the steps.
struct TracedText {
  std::string text;
  /// What replaces a user's bytes is the user's too.
  UserBytes user;
  std::vector<ByteRange> origins;
};

TracedText normalize(std::span<const NormalizerStep> steps, TracedText text);

using WordVisitor = std::function<void(std::string_view word, Origins origins)>;

/// Calls `visit` with each word of a piece of text. `first` says that the piece starts the whole text.
void pre_tokenize(std::span<const PreTokenizerStep> steps, std::string_view piece, Origins origins, bool first,
                  const WordVisitor& visit);

/// The bytes that a token's spelling stands for.
std::string decode_spelling(std::span<const DecoderStep> steps, std::string_view spelling);

}  // namespace treadle

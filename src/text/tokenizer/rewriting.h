#pragma once

// Runs the steps of spec.h that change a text, and keeps track of where its bytes came from.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.h"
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

/// No step of Unicode's makes a text more than 11 times as long, but replacements could double it again and again.
inline std::size_t most_bytes_from(std::string_view text) { return 64 * text.size() + 1024; }

inline void check_growth(std::size_t bytes, std::size_t most) {
  if (bytes > most) fail<LimitError>("the tokenizer's steps make a text more than 64 times as long");
}

/// One step, on a text that is no user's. Throws LimitError if the result grows past `most_bytes`.
TracedText rewritten(const Prepend& step, std::string_view text, Origins origins, std::size_t most_bytes);
TracedText rewritten(const Replace& step, std::string_view text, Origins origins, std::size_t most_bytes);
TracedText rewritten(ByteAlphabet step, std::string_view text, Origins origins, std::size_t most_bytes);

}  // namespace treadle

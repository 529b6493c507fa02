#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace treadle::utf8 {

/// The length of the longest prefix that is whole, well-formed characters.
std::size_t valid_length(std::string_view bytes);

/// Removes from `bytes` and returns all but an unfinished last character, with U+FFFD for each ill-formed sequence.
std::string take_finished(std::string& bytes);

void append(std::string& text, char32_t character);

// The functions below take valid UTF-8 and an offset at the edge of a character.

constexpr bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

/// The offset after the character at `offset`.
inline std::size_t next(std::string_view text, std::size_t offset) {
  ++offset;
  while (offset < text.size() && is_continuation(text[offset])) ++offset;
  return offset;
}

/// The offset of the character that ends at `offset`.
inline std::size_t previous(std::string_view text, std::size_t offset) {
  --offset;
  while (offset > 0 && is_continuation(text[offset])) --offset;
  return offset;
}

char32_t character_at(std::string_view text, std::size_t offset);

inline constexpr std::string_view kReplacement = "\uFFFD";

}  // namespace treadle::utf8

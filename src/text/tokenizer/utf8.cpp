#include "text/tokenizer/utf8.h"

#include <utf8proc.h>

#include <array>
#include <cstdint>

namespace treadle::utf8 {
namespace {

/// The bytes at the start of a string that are, or could still become, one character.
struct Sequence {
  std::size_t length = 0;
  /// The length that its first byte announces, or 0 if that starts no character.
  std::size_t wanted = 0;
};

/// Follows the table of well-formed byte sequences in chapter 3 of the Unicode standard.
Sequence scan(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xC2 || lead > 0xF4) return {1, 0};
  Sequence sequence{1, std::size_t{2} + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0)};
  // A narrower range for the second byte rules out overlong forms, surrogates and values past U+10FFFF.
  unsigned lowest = 0x80;
  unsigned highest = 0xBF;
  if (lead == 0xE0) lowest = 0xA0;
  if (lead == 0xF0) lowest = 0x90;
  if (lead == 0xED) highest = 0x9F;
  if (lead == 0xF4) highest = 0x8F;
  for (; sequence.length < sequence.wanted && sequence.length < bytes.size(); ++sequence.length) {
    const auto byte = static_cast<unsigned char>(bytes[sequence.length]);
    if (byte < lowest || byte > highest) break;
    lowest = 0x80;
    highest = 0xBF;
  }
  return sequence;
}

}  // namespace

std::size_t valid_length(std::string_view bytes) {
  std::size_t offset = 0;
  while (offset < bytes.size()) {
    const Sequence sequence = scan(bytes.substr(offset));
    if (sequence.length != sequence.wanted) break;
    offset += sequence.length;
  }
  return offset;
}

std::string take_finished(std::string& bytes) {
  std::string text;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    const Sequence sequence = scan(rest);
    if (sequence.length < sequence.wanted && sequence.length == rest.size()) break;
    text += sequence.length == sequence.wanted ? rest.substr(0, sequence.length) : kReplacement;
    rest.remove_prefix(sequence.length);
  }
  bytes.erase(0, bytes.size() - rest.size());
  return text;
}

void append(std::string& text, char32_t character) {
  if (character < 0x80) return text.push_back(static_cast<char>(character));
  std::array<std::uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<std::int32_t>(character), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(length));
}

char32_t character_at(std::string_view text, std::size_t offset) {
  std::int32_t character = 0;
  utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()) + offset,
                   static_cast<utf8proc_ssize_t>(text.size() - offset), &character);
  return static_cast<char32_t>(character);
}

}  // namespace treadle::utf8

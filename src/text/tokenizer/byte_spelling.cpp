#include "text/tokenizer/byte_spelling.h"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "text/tokenizer/utf8.h"

namespace treadle {
namespace {

struct Alphabet {
  std::array<char32_t, 256> character_of{};
  std::array<std::optional<char>, 512> byte_of{};
};

constexpr Alphabet kAlphabet = [] {
  Alphabet tables;
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < 0x100; ++byte) {
    const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    tables.character_of[byte] = printable ? byte : spare++;
    tables.byte_of[tables.character_of[byte]] = std::optional(static_cast<char>(byte));
  }
  return tables;
}();

}  // namespace

std::string to_byte_alphabet(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) utf8::append(text, kAlphabet.character_of[static_cast<unsigned char>(byte)]);
  return text;
}

std::optional<std::string> from_byte_alphabet(std::string_view text) {
  if (utf8::valid_length(text) < text.size()) return std::nullopt;
  std::string bytes;
  for (std::size_t offset = 0; offset < text.size(); offset = utf8::next(text, offset)) {
    const char32_t character = utf8::character_at(text, offset);
    const std::optional<char> byte = character < kAlphabet.byte_of.size() ? kAlphabet.byte_of[character] : std::nullopt;
    if (!byte) return std::nullopt;
    bytes += *byte;
  }
  return bytes;
}

std::string to_byte_token(unsigned char byte) { return fmt::format("<0x{:02X}>", byte); }

std::optional<char> from_byte_token(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace treadle

#include "base/text_encoding.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"

namespace treadle {
namespace {

void append_utf8(std::string& text, char32_t code) {
  constexpr std::array<char32_t, 4> kLead{0, 0xC0, 0xE0, 0xF0};
  unsigned rest = (code >= 0x80 ? 1U : 0U) + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  text += static_cast<char>(kLead[rest] | code >> (6 * rest));
  while (rest-- > 0) text += static_cast<char>(0x80U | (code >> (6 * rest) & 0x3FU));
}

std::int64_t count_line_ends(std::string text) {
  normalize_line_ends(text);
  return std::ranges::count(text, '\n');
}

std::string from_utf16(std::string_view bytes, Encoding encoding, std::string_view source, std::int64_t first_line) {
  std::string text;
  const auto require = [&](bool condition) {
    if (condition) return;
    fail<FormatError>("{}: line {} is not valid UTF-16. Save it as UTF-8.", source, first_line + count_line_ends(text));
  };
  const auto next_unit = [&] {
    require(bytes.size() >= 2);
    return first_unit(std::exchange(bytes, bytes.substr(2)), encoding);
  };
  while (!bytes.empty()) {
    char32_t code = next_unit();
    if (code >= 0xD800 && code <= 0xDFFF) {
      const char32_t second = next_unit();
      require(code < 0xDC00 && second >= 0xDC00 && second <= 0xDFFF);
      code = 0x10000 + ((code - 0xD800) << 10U) + (second - 0xDC00);
    }
    append_utf8(text, code);
  }
  return text;
}

/// Latin text in UTF-16 or UTF-32 is also valid UTF-8, but for its zero bytes.
bool has_wide_characters(std::string_view bytes) {
  return bytes.size() >= 4 && ((bytes[1] == 0 && bytes[3] == 0) || (bytes[0] == 0 && bytes[2] == 0));
}

}  // namespace

Encoding take_encoding(std::string_view& start, std::string_view source) {
  using namespace std::string_view_literals;
  const auto take = [&](std::string_view mark) {
    if (!start.starts_with(mark)) return false;
    start.remove_prefix(mark.size());
    return true;
  };
  if (take("\xFF\xFE\0\0"sv) || take("\0\0\xFE\xFF"sv)) fail<FormatError>("{} is in UTF-32. Save it as UTF-8.", source);
  if (take("\xFF\xFE")) return Encoding::utf16_little;
  if (take("\xFE\xFF")) return Encoding::utf16_big;
  if (!take("\xEF\xBB\xBF") && has_wide_characters(start)) {
    fail<FormatError>("{} is binary, or UTF-16 with no byte order mark. Save it as UTF-8.", source);
  }
  return Encoding::utf8;
}

std::string to_utf8(std::string_view bytes, Encoding encoding, std::string_view source, std::int64_t first_line) {
  if (encoding != Encoding::utf8) return from_utf16(bytes, encoding, source, first_line);
  for (std::size_t at = 0; at < bytes.size();) {
    const std::size_t length = character_length(bytes.substr(at));
    if (length == 0) {
      fail<FormatError>("{}: line {} is not valid UTF-8 (byte 0x{:02X}). Save it as UTF-8.", source,
                        first_line + count_line_ends(std::string(bytes.substr(0, at))),
                        static_cast<unsigned char>(bytes[at]));
    }
    at += length;
  }
  return std::string(bytes);
}

void normalize_line_ends(std::string& text) {
  std::size_t kept = 0;
  bool after_return = false;
  for (const char character : text) {
    if (character != '\n' || !after_return) text[kept++] = character == '\r' ? '\n' : character;
    after_return = character == '\r';
  }
  text.resize(kept);
}

std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  if (byte(0) < 0x80) return 1;
  if (byte(0) < 0xC2 || byte(0) > 0xF4) return 0;
  const std::size_t length = 2U + (byte(0) >= 0xE0 ? 1U : 0U) + (byte(0) >= 0xF0 ? 1U : 0U);
  if (text.size() < length) return 0;
  char32_t code = byte(0) & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80) return 0;
    code = code << 6U | (byte(i) & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < kSmallest[length] || code > 0x10FFFF || is_surrogate ? 0 : length;
}

}  // namespace treadle

#pragma once

// The encodings that a text file may have. Whole files and streams of lines are both decoded here.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace treadle {

enum class Encoding : std::uint8_t { utf8, utf16_little, utf16_big };

/// How many bytes of a file decide its encoding.
inline constexpr std::size_t kEncodingBytes = 4;

/// The encoding that a file's byte order mark names, or UTF-8. Removes the mark from `start`, the file's first bytes.
/// Throws a FormatError that names `source` for UTF-32, and for UTF-16 with no mark.
Encoding take_encoding(std::string_view& start, std::string_view source);

/// The bytes in one code unit.
constexpr std::size_t unit_size(Encoding encoding) { return encoding == Encoding::utf8 ? 1 : 2; }

/// The code unit that `bytes` starts with.
inline char32_t first_unit(std::string_view bytes, Encoding encoding) {
  const auto byte = [&](std::size_t index) -> char32_t { return static_cast<unsigned char>(bytes[index]); };
  if (encoding == Encoding::utf8) return byte(0);
  return encoding == Encoding::utf16_big ? byte(0) << 8U | byte(1) : byte(1) << 8U | byte(0);
}

/// `bytes` as valid UTF-8. Throws a FormatError that names `source` and the line, where the first is `first_line`.
std::string to_utf8(std::string_view bytes, Encoding encoding, std::string_view source, std::int64_t first_line = 1);

/// Turns CRLF and a lone CR into LF.
void normalize_line_ends(std::string& text);

/// The length of the well-formed UTF-8 character that starts `text`, or 0.
std::size_t character_length(std::string_view text);

}  // namespace treadle

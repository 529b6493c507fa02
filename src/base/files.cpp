#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/fail.h"
#include "base/file_descriptor.h"
#include "base/sizes.h"

namespace treadle {
namespace {

constexpr std::size_t kLongestPath = 4096;

/// The length of the well-formed UTF-8 character that starts `text`, or 0.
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

void append_utf8(std::string& text, char32_t code) {
  constexpr std::array<char32_t, 4> kLead{0, 0xC0, 0xE0, 0xF0};
  unsigned rest = (code >= 0x80 ? 1U : 0U) + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  text += static_cast<char>(kLead[rest] | code >> (6 * rest));
  while (rest-- > 0) text += static_cast<char>(0x80U | (code >> (6 * rest) & 0x3FU));
}

std::int64_t line_after(std::string_view text) { return std::ranges::count(text, '\n') + 1; }

std::string from_utf16(std::string_view bytes, bool is_big_endian, std::string_view source) {
  std::string text;
  const auto require = [&](bool condition) {
    if (!condition) fail<FormatError>("{}: line {} is not valid UTF-16. Save it as UTF-8.", source, line_after(text));
  };
  const auto next_unit = [&] {
    require(bytes.size() >= 2);
    const char32_t high = static_cast<unsigned char>(bytes[is_big_endian ? 0 : 1]);
    const char32_t low = static_cast<unsigned char>(bytes[is_big_endian ? 1 : 0]);
    bytes.remove_prefix(2);
    return static_cast<char32_t>(high << 8U | low);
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

void require_utf8(std::string_view text, std::string_view source) {
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t length = character_length(text.substr(at));
    if (length == 0) {
      fail<FormatError>("{}: line {} is not valid UTF-8 (byte 0x{:02X}). Save it as UTF-8.", source,
                        line_after(text.substr(0, at)), static_cast<unsigned char>(text[at]));
    }
    at += length;
  }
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

}  // namespace

std::string display_name(const std::filesystem::path& path) {
  return path == "-" ? "standard input" : printable(path.native(), kLongestPath);
}

bool stays_inside_folder(std::string_view name) {
  if (std::ranges::any_of(name, [](unsigned char c) { return c < 0x20 || c == '\\'; })) return false;
  const std::string steps = fmt::format("/{}/", name);
  return steps.find("//") == std::string::npos && steps.find("/../") == std::string::npos;
}

std::string read_file(const std::filesystem::path& path, std::int64_t limit) {
  const FileDescriptor file(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_with_errno("open", path);
  const auto require_within_limit = [&](std::int64_t size) {
    if (size > limit) fail<LimitError>("{} is larger than the limit of {}", display_name(path), format_bytes(limit));
  };

  std::string bytes;
  struct stat status{};
  if (::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    require_within_limit(status.st_size);
    bytes.reserve(static_cast<std::size_t>(status.st_size));
  }
  std::string piece(std::size_t{1} << 16U, '\0');
  while (true) {
    const ssize_t count = ::read(file.get(), piece.data(), piece.size());
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno("read", path);
    require_within_limit(std::ssize(bytes) + count);
    bytes.append(piece, 0, static_cast<std::size_t>(count));
  }
}

std::string decode_text(std::string bytes, std::string_view source, LineEnds line_ends) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) {
    fail<FormatError>("{} is in UTF-32. Save it as UTF-8.", source);
  }
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    bytes = from_utf16(std::string_view(bytes).substr(2), bytes[0] == '\xFE', source);
  } else if (has_wide_characters(bytes)) {
    fail<FormatError>("{} is binary, or UTF-16 with no byte order mark. Save it as UTF-8.", source);
  } else {
    if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
    require_utf8(bytes, source);
  }
  if (line_ends == LineEnds::normalize) normalize_line_ends(bytes);
  return bytes;
}

std::string read_text_file(const std::filesystem::path& path, LineEnds line_ends, std::int64_t limit) {
  return decode_text(read_file(path, limit), display_name(path), line_ends);
}

std::string printable(std::string_view text, std::size_t limit) {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    if (at >= limit) return result + "...";
    const auto first = static_cast<unsigned char>(text[at]);
    const std::size_t length = character_length(text.substr(at));
    const bool is_control = first < 0x20 || first == 0x7F ||
                            (length == 2 && first == 0xC2 && static_cast<unsigned char>(text[at + 1]) < 0xA0);
    if (length == 0 || is_control) {
      result += first == '\n' ? "\\n" : fmt::format("\\x{:02X}", first);
      ++at;
    } else {
      result += text.substr(at, length);
      at += length;
    }
  }
  return result;
}

}  // namespace treadle

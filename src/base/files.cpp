#include "base/files.h"

#include <algorithm>

#include "base/fail.h"
#include "base/input_file.h"
#include "base/sizes.h"
#include "base/text_encoding.h"

namespace treadle {
namespace {

constexpr std::size_t kLongestPath = 4096;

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
  InputFile file(path);
  const auto require_within_limit = [&](std::int64_t size) {
    if (size > limit) fail<LimitError>("{} is larger than the limit of {}", display_name(path), format_bytes(limit));
  };

  std::string bytes;
  require_within_limit(file.size().value_or(0));
  bytes.reserve(static_cast<std::size_t>(file.size().value_or(0)));
  while (file.append_to(bytes)) require_within_limit(std::ssize(bytes));
  return bytes;
}

std::string decode_text(std::string bytes, std::string_view source, LineEnds line_ends) {
  std::string_view content = bytes;
  const Encoding encoding = take_encoding(content, source);
  bytes = to_utf8(content, encoding, source);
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

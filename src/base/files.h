#pragma once

// Reading whole files. The path "-" means standard input.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace treadle {

inline constexpr std::int64_t kDefaultFileLimit = std::int64_t{256} << 20;

/// What messages call a path: itself, or "standard input".
std::string display_name(const std::filesystem::path& path);

/// Whether a name from a file or a server is a plain relative path, which cannot lead out of the folder it is joined
/// to.
bool stays_inside_folder(std::string_view name);

/// The bytes of a file or pipe. Throws FileError, or LimitError if there are more than `limit`.
std::string read_file(const std::filesystem::path& path, std::int64_t limit = kDefaultFileLimit);

enum class LineEnds : std::uint8_t {
  keep,
  normalize,  ///< CRLF and a lone CR become LF
};

/// Valid UTF-8 with no byte order mark, from UTF-8 with or without one, or UTF-16 with one.
/// Anything else is a FormatError that names `source` and the line.
std::string decode_text(std::string bytes, std::string_view source, LineEnds line_ends);

/// read_file(), then decode_text().
std::string read_text_file(const std::filesystem::path& path, LineEnds line_ends,
                           std::int64_t limit = kDefaultFileLimit);

/// Text from a file or a server, made fit for a one-line message: control characters and invalid UTF-8 are escaped, and
/// what comes after `limit` bytes is replaced by "...".
std::string printable(std::string_view text, std::size_t limit = 200);

}  // namespace treadle

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/input_file.h"
#include "base/progress.h"
#include "base/text_encoding.h"

namespace treadle {

/// The most bytes of UTF-8 in one line.
inline constexpr std::int64_t kDefaultLineLimit = 16'000'000;

/// The lines of a text file of any size, or of standard input for the path "-". It takes the encodings that
/// read_text_file() takes. A line ends at LF, CRLF, a lone CR or the end of the file, and is handed over as soon as its
/// end has come, so a pipe may be slow.
///
///     TextLines lines(path);
///     while (const auto line = lines.next()) {
///       use(*line);
///       bar.update(lines.progress("reading"));
///     }
///     bar.update(lines.progress("reading"));
class TextLines {
 public:
  /// Throws FileError.
  explicit TextLines(const std::filesystem::path& path, std::int64_t line_limit = kDefaultLineLimit);

  /// The next line as valid UTF-8 without its end, blank ones too, or nothing after the last. Throws FileError, or a
  /// FormatError or LimitError that names the file and the line, once all lines before that one have been returned.
  std::optional<std::string> next();

  /// Whether a whole line has been read ahead, so that next() will not wait.
  bool is_next_ready() const;

  /// What messages call the file.
  const std::string& name() const { return name_; }

  /// The number of the line last returned, counted from 1.
  std::int64_t number() const { return number_; }

  /// The bytes of the lines returned so far. It is complete once next() has returned nothing. Until then the total of a
  /// pipe is -1, for which a ProgressBar shows the amount and the rate alone.
  Progress progress(std::string_view task) const;

 private:
  std::string_view unread() const { return std::string_view(buffer_).substr(start_); }
  bool read_more();
  void skip(std::size_t count);
  void read_encoding();
  /// The code unit that lies `offset` bytes into what is unread, or nothing if the file ends before it does.
  std::optional<char32_t> unit_at(std::size_t offset);
  [[noreturn]] void fail_too_long() const;

  InputFile file_;
  std::string name_;
  std::int64_t line_limit_;
  std::optional<Encoding> encoding_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::int64_t bytes_done_ = 0;
  std::int64_t number_ = 0;
  bool after_return_ = false;
  bool is_finished_ = false;
};

}  // namespace treadle

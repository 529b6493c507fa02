#include "base/text_lines.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files.h"
#include "base/sizes.h"

namespace treadle {

TextLines::TextLines(const std::filesystem::path& path, std::int64_t line_limit)
    : file_(path), name_(display_name(path)), line_limit_(line_limit) {}

std::optional<std::string> TextLines::next() {
  if (!encoding_) read_encoding();
  const std::size_t step = unit_size(*encoding_);
  if (after_return_ && unit_at(0) == U'\n') skip(step);
  after_return_ = false;

  std::size_t length = 0;
  std::optional<char32_t> unit = unit_at(0);
  for (std::int64_t units = 1; unit && unit != U'\n' && unit != U'\r'; ++units) {
    // Each unit makes a byte of UTF-8 at least, so this bounds the memory that an endless line can take.
    if (units > line_limit_) fail_too_long();
    length += step;
    unit = unit_at(length);
  }
  if (!unit) length = unread().size();
  is_finished_ = !unit && length == 0;
  if (is_finished_) return std::nullopt;

  std::string line = to_utf8(unread().substr(0, length), *encoding_, name_, number_ + 1);
  if (std::ssize(line) > line_limit_) fail_too_long();
  skip(unit ? length + step : length);
  after_return_ = unit == U'\r';
  ++number_;
  return line;
}

bool TextLines::is_next_ready() const {
  if (!encoding_) return false;
  const std::size_t step = unit_size(*encoding_);
  for (std::size_t offset = 0; offset + step <= unread().size(); offset += step) {
    const char32_t unit = first_unit(unread().substr(offset), *encoding_);
    if (unit == U'\r' || (unit == U'\n' && !(after_return_ && offset == 0))) return true;
  }
  return false;
}

Progress TextLines::progress(std::string_view task) const {
  if (is_finished_) return {task, bytes_done_, bytes_done_};
  // A file may have grown since it was opened.
  return {task, bytes_done_, file_.size() ? std::max(*file_.size(), bytes_done_) : -1};
}

bool TextLines::read_more() {
  buffer_.erase(0, start_);
  start_ = 0;
  return file_.append_to(buffer_);
}

void TextLines::skip(std::size_t count) {
  start_ += count;
  bytes_done_ += static_cast<std::int64_t>(count);
}

void TextLines::read_encoding() {
  // Whoever sends a very short first line may wait for its answer before sending more.
  while (buffer_.size() < kEncodingBytes && !buffer_.ends_with('\n') && read_more()) {
  }
  std::string_view content = buffer_;
  encoding_ = take_encoding(content, name_);
  skip(buffer_.size() - content.size());
}

std::optional<char32_t> TextLines::unit_at(std::size_t offset) {
  while (unread().size() < offset + unit_size(*encoding_)) {
    if (!read_more()) return std::nullopt;
  }
  return first_unit(unread().substr(offset), *encoding_);
}

void TextLines::fail_too_long() const {
  fail<LimitError>("{}: line {} is longer than the limit of {}", name_, number_ + 1, format_bytes(line_limit_));
}

}  // namespace treadle

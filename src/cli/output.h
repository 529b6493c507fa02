#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "treadle/error.h"

namespace treadle::cli {

/// Whoever read standard output has gone, as `head` does. The program ends quietly.
class OutputClosed : public Error {
  using Error::Error;
};

/// Writes to standard output at once. Throws OutputClosed, or FileError if the disk is full, say.
void write_output(std::string_view text);

template <class... Args>
void print(fmt::format_string<Args...> format, Args&&... args) {
  write_output(fmt::format(format, std::forward<Args>(args)...));
}

/// Text that cannot drive a terminal: control characters other than LF and tab are spelt out, as in \x1B.
std::string escape_controls(std::string_view text);

/// Writes an error's message to standard error, as one line.
void report_error(std::string message);

/// Valid UTF-8 as a JSON string, with its quotes and with no control character.
std::string json_string(std::string_view text);

/// A JSON array of what `to_json` makes of each item.
template <class Items, class ToJson>
std::string json_array(const Items& items, const ToJson& to_json) {
  std::string text = "[";
  for (const auto& item : items) text += (text.size() > 1 ? ", " : "") + to_json(item);
  return text + "]";
}

/// A JSON array of whole numbers.
template <class Numbers>
std::string json_array(const Numbers& numbers) {
  return json_array(numbers, [](std::int64_t number) { return std::to_string(number); });
}

}  // namespace treadle::cli

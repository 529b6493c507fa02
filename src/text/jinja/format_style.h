#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "text/jinja/value.h"

// Prints one field of a format string, once its options have been read.

namespace treadle::jinja {

inline bool is_one_of(char symbol, std::string_view symbols) { return symbols.find(symbol) != std::string_view::npos; }

/// How to print one value. A zero stands for an option that is not given.
struct FormatStyle {
  Text fill = Text(" ");
  char align = '\0';
  char sign = '\0';
  char grouping = '\0';
  std::int64_t width = 0;
  std::optional<std::int64_t> precision;
  char type = '\0';
};

/// The precision is the most characters to keep.
Text format_text(const Text& text, const FormatStyle& style);

/// Throws UnsupportedError for options that are not implemented together.
Text format_number(const Value& number, FormatStyle style);

}  // namespace treadle::jinja

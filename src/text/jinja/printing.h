#pragma once

#include <optional>
#include <string>

#include "text/jinja/value.h"

namespace treadle::jinja {

/// Python's str(). Functions and generators, whose text in Python holds an address, are an UnsupportedError.
Text to_text(const Value& value);

/// Python's repr().
Text to_repr(const Value& value);

/// The options of Python's json.dumps().
struct JsonStyle {
  bool ascii_only = false;
  bool sort_keys = false;
  /// With an indent, even an empty one, each item has a line of its own.
  std::optional<Text> indent;
  Text item_separator;
  Text key_separator;
};

Text to_json(const Value& value, const JsonStyle& style);

}  // namespace treadle::jinja

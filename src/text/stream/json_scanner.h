#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"

namespace treadle::reply {

/// Finds the end of a JSON object or array that arrives in pieces. The text must start with its opening bracket.
class JsonScanner {
 public:
  enum class Status : std::uint8_t { open, closed, broken };

  /// Takes from `text` what belongs to the value. It is broken by a byte that JSON cannot have there, which is not
  /// taken, or by nesting past kMaxJsonDepth.
  Status scan(std::string_view& text);

  // The rest are for a closed value.

  const std::string& text() const { return text_; }

  /// Nothing if it is not JSON after all.
  std::optional<JsonValue> parse() const;

  /// Its own keys and values in turn, as they were written. Parsing would round a long number.
  std::vector<std::string_view> parts() const;

 private:
  Status advance(char byte);

  std::string text_;
  /// The offsets of its own brackets, colons and commas.
  std::vector<std::size_t> separators_;
  int depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

/// Nothing unless the text is one value of standard JSON, which has no NaN, and can be a member of an object within
/// kMaxJsonDepth.
std::optional<JsonValue> parse_standard_json(std::string_view text);

}  // namespace treadle::reply

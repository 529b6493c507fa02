#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Characters as Python's `str` sees them. Text given to these functions is valid UTF-8.

namespace treadle::jinja {

/// A code point and its bytes in a text.
struct Character {
  char32_t code = 0;
  std::size_t begin = 0;
  std::size_t end = 0;
};

Character character_at(std::string_view text, std::size_t begin);
Character character_before(std::string_view text, std::size_t end);

/// The characters of a text, for a range-based loop. Each costs a step.
class Characters {
 public:
  explicit Characters(std::string_view text) : text_(text) { ++*this; }

  Characters begin() const { return *this; }
  static std::nullptr_t end() { return nullptr; }

  const Character& operator*() const { return current_; }
  Characters& operator++();
  bool operator==(std::nullptr_t) const { return current_.begin == text_.size(); }

 private:
  std::string_view text_;
  Character current_;
};

/// A surrogate, or a number past the last code point, is a ValueError.
std::string to_utf8(char32_t code);

/// Python's spelling of a code point: \xe9, \u20ac or \U0001f600.
std::string hex_escape(char32_t code);

bool is_space(char32_t code);
bool is_letter(char32_t code);
bool is_decimal(char32_t code);
bool is_digit(char32_t code);
bool is_alphanumeric(char32_t code);
bool is_lower(char32_t code);
bool is_upper(char32_t code);
bool is_cased(char32_t code);
bool is_printable(char32_t code);
bool is_line_break(char32_t code);

enum class Case { lower, upper, title };

/// A character of `text` in another case. The result may be longer ("ß" gives "SS") or depend on the neighbours.
std::string change_case(std::string_view text, const Character& character, Case target);

}  // namespace treadle::jinja

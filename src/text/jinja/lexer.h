#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace treadle::jinja {

enum class TokenKind : std::uint8_t {
  /// Text between tags.
  data,
  print_begin,
  print_end,
  block_begin,
  block_end,
  name,
  string,
  integer,
  real,
  punctuation,
  end,
};

struct Token {
  TokenKind kind = TokenKind::end;
  /// For a string, with its escapes resolved.
  std::string text;
  int line = 1;
};

/// Cuts a template into tokens, the last of which is `end`. Comments and the white space that Jinja's `trim_blocks`
/// and `lstrip_blocks` remove are gone. On an error, `line` is where it was found.
std::vector<Token> tokenize(std::string_view source, int& line);

}  // namespace treadle::jinja

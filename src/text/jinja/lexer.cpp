#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/fail.h"
#include "text/jinja/unicode.h"
#include "text/jinja/value.h"
#include "text/tokenizer/utf8.h"

namespace treadle::jinja {
namespace {

constexpr std::size_t kAbsent = std::string_view::npos;

bool is_ascii_digit(char byte) { return byte >= '0' && byte <= '9'; }

/// Every line end becomes a line feed, and the last one is dropped.
std::string normalize_line_ends(std::string_view source) {
  std::string result;
  for (std::size_t index = 0; index < source.size(); ++index) {
    if (source.substr(index, 2) != "\r\n") result += source[index] == '\r' ? '\n' : source[index];
  }
  if (result.ends_with('\n')) result.pop_back();
  return result;
}

class Lexer {
 public:
  Lexer(std::string_view source, int& line) : source_(source), line_(line) {}

  std::vector<Token> run() {
    if (const std::size_t invalid = utf8::valid_length(source_); invalid < source_.size()) {
      advance_to(invalid);
      fail<FormatError>("the template is not valid UTF-8");
    }
    for (std::size_t tag = find_tag(); tag != kAbsent; tag = find_tag()) read_tag(tag);
    emit(TokenKind::data, source_.size());
    tokens_.push_back({TokenKind::end, "", line_});
    return std::move(tokens_);
  }

 private:
  char at(std::size_t offset) const { return offset < source_.size() ? source_[offset] : '\0'; }
  bool has(std::size_t offset, std::string_view text) const { return source_.substr(offset).starts_with(text); }

  void advance_to(std::size_t offset) {
    line_ += static_cast<int>(std::count(source_.begin() + offset_, source_.begin() + offset, '\n'));
    offset_ = offset;
  }

  void emit(TokenKind kind, std::size_t end) {
    if (end > offset_) tokens_.push_back({kind, std::string(source_.substr(offset_, end - offset_)), line_});
    advance_to(end);
  }

  template <class Predicate>
  std::size_t skip(std::size_t offset, Predicate holds) const {
    for (const Character& character : Characters(source_.substr(offset))) {
      if (!holds(character.code)) return offset + character.begin;
    }
    return source_.size();
  }

  std::size_t find_tag() const {
    std::size_t brace = source_.find('{', offset_);
    while (brace != kAbsent && at(brace + 1) != '{' && at(brace + 1) != '%' && at(brace + 1) != '#') {
      brace = source_.find('{', brace + 1);
    }
    return brace;
  }

  /// Where the content of the tag at `tag` starts.
  std::size_t after_opening(std::size_t tag) const { return tag + (at(tag + 2) == '-' || at(tag + 2) == '+' ? 3 : 2); }

  /// Emits the text before a tag. A minus takes all white space from its end. Otherwise a block or a comment takes
  /// the indent of its line, unless it has a plus.
  void emit_data_before(std::size_t tag) {
    const bool strip_all = at(tag + 2) == '-';
    std::size_t end = tag;
    while (end > offset_) {
      const Character last = character_before(source_, end);
      if (!is_space(last.code) || (last.code == '\n' && !strip_all)) break;
      end = last.begin;
    }
    const bool is_indent = (end == 0 || at(end - 1) == '\n') && at(tag + 1) != '{' && at(tag + 2) != '+';
    emit(TokenKind::data, strip_all || is_indent ? end : tag);
    advance_to(after_opening(tag));
  }

  /// If a tag closes at `offset`, where the text after it resumes. `closing` is "}}", "%}" or "#}".
  std::size_t after_closing(std::size_t offset, std::string_view closing) const {
    const bool trims_line_end = closing != "}}";
    if (has(offset, closing)) return offset + (trims_line_end && at(offset + 2) == '\n' ? 3 : 2);
    if (at(offset) == '-' && has(offset + 1, closing)) return skip(offset + 3, is_space);
    return trims_line_end && at(offset) == '+' && has(offset + 1, closing) ? offset + 3 : kAbsent;
  }

  /// If the block at `tag` holds only `word`, where the text after it resumes.
  std::size_t after_bare_block(std::size_t tag, std::string_view word) const {
    const std::size_t content = skip(after_opening(tag), is_space);
    return has(content, word) ? after_closing(skip(content + word.size(), is_space), "%}") : kAbsent;
  }

  void read_tag(std::size_t tag) {
    emit_data_before(tag);
    if (at(tag + 1) == '#') {
      skip_comment();
    } else if (at(tag + 1) == '{') {
      read_code(TokenKind::print_begin, "}}", TokenKind::print_end);
    } else if (const std::size_t body = after_bare_block(tag, "raw"); body != kAbsent) {
      // Alone among blocks, this one keeps the line end after it, and so has no use for a plus.
      const std::size_t closing = source_.find("%}", offset_);
      if (at(closing - 1) == '+') fail<FormatError>("'raw' cannot end with a plus");
      advance_to(at(closing - 1) == '-' ? body : closing + 2);
      read_raw_text();
    } else {
      read_code(TokenKind::block_begin, "%}", TokenKind::block_end);
    }
  }

  void skip_comment() {
    const std::size_t end = source_.find("#}", offset_);
    if (end == kAbsent) fail<FormatError>("a comment is never closed");
    const bool has_sign = end > offset_ && (at(end - 1) == '-' || at(end - 1) == '+');
    advance_to(after_closing(has_sign ? end - 1 : end, "#}"));
  }

  void read_raw_text() {
    for (std::size_t tag = source_.find("{%", offset_); tag != kAbsent; tag = source_.find("{%", tag + 1)) {
      if (const std::size_t next = after_bare_block(tag, "endraw"); next != kAbsent) {
        emit_data_before(tag);
        advance_to(next);
        return;
      }
    }
    fail<FormatError>("'raw' has no 'endraw'");
  }

  void read_code(TokenKind begin, std::string_view closing, TokenKind end) {
    tokens_.push_back({begin, begin == TokenKind::print_begin ? "{{" : "{%", line_});
    // The "}}" of nested dicts closes no tag.
    int open_braces = 0;
    while (true) {
      advance_to(skip(offset_, is_space));
      if (offset_ == source_.size()) fail<FormatError>("expected '{}', but the template ends", closing);
      if (const std::size_t next = open_braces > 0 ? kAbsent : after_closing(offset_, closing); next != kAbsent) {
        tokens_.push_back({end, std::string(closing), line_});
        advance_to(next);
        return;
      }
      if (at(offset_) == '{') ++open_braces;
      if (at(offset_) == '}') --open_braces;
      read_token();
    }
  }

  void read_token() {
    const Character first = character_at(source_, offset_);
    if (first.code == '"' || first.code == '\'') {
      read_string();
    } else if (is_ascii_digit(at(offset_))) {
      read_number();
    } else if (is_letter(first.code) || first.code == '_') {
      emit(TokenKind::name, skip(offset_, [](char32_t code) { return is_alphanumeric(code) || code == '_'; }));
    } else if (has(offset_, "//") || has(offset_, "**") || has(offset_, "==") || has(offset_, "!=") ||
               has(offset_, "<=") || has(offset_, ">=")) {
      emit(TokenKind::punctuation, offset_ + 2);
    } else if (std::string_view("+-*/%~[](){}<>=.:|,").find(at(offset_)) != kAbsent) {
      emit(TokenKind::punctuation, offset_ + 1);
    } else {
      fail<FormatError>("unexpected character '{}'", excerpt(to_utf8(first.code)));
    }
  }

  std::size_t skip_digits(std::size_t offset) const {
    while (is_ascii_digit(at(offset)) || (at(offset) == '_' && is_ascii_digit(at(offset + 1)))) ++offset;
    return offset;
  }

  void read_number() {
    if (at(offset_) == '0' && std::string_view("xXoObB").find(at(offset_ + 1)) != kAbsent) {
      emit(TokenKind::integer, skip(offset_, [](char32_t code) { return is_alphanumeric(code) || code == '_'; }));
      return;
    }
    const std::size_t integer_end = skip_digits(offset_);
    std::size_t end = integer_end;
    // In `rows.0.1` there are two indices and no fraction.
    if (at(offset_ - 1) != '.') {
      if (at(end) == '.' && is_ascii_digit(at(end + 1))) end = skip_digits(end + 1);
      const std::size_t exponent = end + (at(end + 1) == '-' || at(end + 1) == '+' ? 2 : 1);
      if ((at(end) == 'e' || at(end) == 'E') && is_ascii_digit(at(exponent))) end = skip_digits(exponent);
    }
    emit(end == integer_end ? TokenKind::integer : TokenKind::real, end);
  }

  void read_string() {
    Token token{TokenKind::string, "", line_};
    const char quote = at(offset_);
    std::size_t offset = offset_ + 1;
    while (at(offset) != quote) {
      if (offset + 1 >= source_.size()) fail<FormatError>("a string is never closed");
      if (at(offset) == '\\') {
        offset = read_escape(offset + 1, token.text);
      } else {
        token.text += at(offset++);
      }
    }
    tokens_.push_back(std::move(token));
    advance_to(offset + 1);
  }

  /// Appends what the escape at `offset`, after its backslash, stands for, and returns where it ends.
  std::size_t read_escape(std::size_t offset, std::string& text) const {
    const char letter = at(offset);
    if (letter == '\n') return offset + 1;
    if (const std::size_t index = std::string_view("\\'\"abfnrtv").find(letter); index != kAbsent) {
      text += "\\'\"\a\b\f\n\r\t\v"[index];
      return offset + 1;
    }
    if (letter >= '0' && letter <= '7') return read_code_point(offset, 1, 3, 8, text);
    if (letter == 'x') return read_code_point(offset + 1, 2, 2, 16, text);
    if (letter == 'u') return read_code_point(offset + 1, 4, 4, 16, text);
    if (letter == 'U') return read_code_point(offset + 1, 8, 8, 16, text);
    if (letter == 'N') fail<UnsupportedError>("the escape \\N is not supported; use \\u");
    // An unknown escape stays as it is, though Jinja spells out what is not ASCII.
    const Character character = character_at(source_, offset);
    text += character.code < 0x80 ? std::string{'\\', letter} : hex_escape(character.code);
    return character.end;
  }

  std::size_t read_code_point(std::size_t offset, std::size_t fewest, std::size_t most, int base,
                              std::string& text) const {
    const std::string_view digits = source_.substr(offset, most);
    std::uint32_t code = 0;
    const auto count =
        static_cast<std::size_t>(std::from_chars(digits.begin(), digits.end(), code, base).ptr - digits.begin());
    if (count < fewest) fail<FormatError>("an escape in a string needs {} hexadecimal digits", fewest);
    text += to_utf8(code);
    return offset + count;
  }

  std::string_view source_;
  int& line_;
  std::size_t offset_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source, int& line) {
  return Lexer(normalize_line_ends(source), line).run();
}

}  // namespace treadle::jinja

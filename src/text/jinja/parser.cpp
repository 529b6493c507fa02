#include "text/jinja/parser.h"

#include <algorithm>

#include "base/fail.h"

namespace treadle::jinja {

Parser::Parser(std::vector<Token> tokens, Syntax& syntax, int& line)
    : tokens_(std::move(tokens)), syntax_(syntax), line_(line) {
  for (const char* name : {"loop", "caller", "varargs", "kwargs", "the text of the block"}) intern(name);
}

void Parser::parse() {
  syntax_.body = parse_body({});
  if (unknown_.empty()) return;
  line_ = unknown_.front().line;
  fail<UnsupportedError>("unknown {}", unknown_.front().text);
}

Parser::Nested::Nested(Parser& parser) : parser_(parser), outer_(parser.context_) {
  if (++parser.context_.nesting > kMaxSyntaxNesting) {
    fail<LimitError>("blocks and brackets nest more than {} deep", kMaxSyntaxNesting);
  }
}

const Token& Parser::peek(std::size_t ahead) const { return tokens_[std::min(position_ + ahead, tokens_.size() - 1)]; }

const Token& Parser::advance() {
  const Token& token = peek();
  line_ = token.line;
  ++position_;
  return token;
}

bool Parser::at(std::string_view text, std::size_t ahead) const {
  const Token& token = peek(ahead);
  return token.text == text && token.kind != TokenKind::string && token.kind != TokenKind::data;
}

bool Parser::at_any(Words words) const {
  return std::any_of(words.begin(), words.end(), [&](std::string_view word) { return at(word); });
}

bool Parser::accept(std::string_view text) {
  if (!at(text)) return false;
  advance();
  return true;
}

void Parser::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("'{}'", text));
}

const Token& Parser::expect(TokenKind kind, std::string_view description) {
  if (peek().kind != kind) fail_expecting(description);
  return advance();
}

void Parser::fail_expecting(std::string_view description) {
  const Token& found = advance();
  if (found.kind == TokenKind::end) fail<FormatError>("expected {}, but the template ends", description);
  fail<FormatError>("expected {}, but found '{}'", description, excerpt(found.text));
}

bool Parser::next_item(std::string_view closing, bool first) {
  if (!first && !at(closing) && !accept(",")) fail_expecting(fmt::format("',' or '{}'", closing));
  return !accept(closing);
}

Symbol Parser::intern(const std::string& name) {
  const auto [entry, is_new] = symbols_.try_emplace(name, Symbol{symbols_.size()});
  if (is_new) {
    syntax_.names.emplace_back(name);
    usage_.emplace_back();
  }
  return entry->second;
}

}  // namespace treadle::jinja

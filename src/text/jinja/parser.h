#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

namespace treadle::jinja {

/// Fills a Syntax by recursive descent.
class Parser {
 public:
  /// `line` follows the parser, so that after an error it says where that was.
  Parser(std::vector<Token> tokens, Syntax& syntax, int& line);

  void parse();

 private:
  /// Where the parser is, as far as that changes what the source means.
  struct Context {
    int nesting = 0;
    bool top_level = true;
    /// Directly inside an `if`, with no loop or macro in between.
    bool conditional = false;
    bool can_break = false;
  };

  /// One more level of nesting, after which the context is as it was.
  class Nested {
   public:
    explicit Nested(Parser& parser);
    ~Nested() { parser_.context_ = outer_; }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;

   private:
    Parser& parser_;
    Context outer_;
  };

  struct Usage {
    std::size_t reads = 0;
    bool seen_at_top_level = false;
  };

  using Words = std::initializer_list<std::string_view>;
  using Rule = ExpressionPointer (Parser::*)();

  // Tokens and names: parser.cpp.
  const Token& peek(std::size_t ahead = 0) const;
  const Token& advance();
  /// Whether the token is this word or punctuation.
  bool at(std::string_view text, std::size_t ahead = 0) const;
  bool at_any(Words words) const;
  bool accept(std::string_view text);
  void expect(std::string_view text);
  const Token& expect(TokenKind kind, std::string_view description);
  [[noreturn]] void fail_expecting(std::string_view description);
  /// Steps to the next item of a list that ends with `closing`, or past that.
  bool next_item(std::string_view closing, bool first);
  Symbol intern(const std::string& name);
  Usage& usage(Symbol symbol) { return usage_[static_cast<std::size_t>(symbol)]; }

  // Statements: parse_statements.cpp.
  /// Stops before the word of a block that starts with one of `ends`.
  Body parse_body(Words ends);
  /// The rest of the current block, and a body with variables of its own.
  Body parse_scope(Words ends);
  Statement::Node parse_statement();
  If parse_if();
  For parse_for();
  Statement::Node parse_set();
  Capture parse_capture(std::optional<Target> target, ExpressionPointer filters, std::string_view end);
  With parse_with();
  Macro parse_macro();
  CallBlock parse_call_block();
  void parse_parameters(Macro& macro);
  void parse_macro_body(Macro& macro, std::string_view end);
  Symbol parse_assignable_name();
  Target parse_target();
  Target parse_single_target();
  void note_assignment(const Target& target);

  // Expressions, from the loosest binding to the tightest: parse_expressions.cpp.
  ExpressionPointer make(Expression::Node node);
  ExpressionPointer parse_tuple(Rule parse_item = &Parser::parse_expression);
  ExpressionPointer parse_expression();
  ExpressionPointer parse_or();
  ExpressionPointer parse_and();
  ExpressionPointer parse_not();
  ExpressionPointer parse_comparison();
  Relation accept_relation();
  ExpressionPointer parse_arithmetic(int lowest_precedence = 0);
  ExpressionPointer parse_filtered();
  ExpressionPointer parse_filter(ExpressionPointer input);
  ExpressionPointer parse_test(ExpressionPointer input);
  Application parse_builtin(std::string_view kind, const Builtin* (*find)(std::string_view), ExpressionPointer input);
  ExpressionPointer parse_signed();
  ExpressionPointer parse_postfix();
  ExpressionPointer parse_subscript(ExpressionPointer object);
  ArgumentList parse_arguments();
  ExpressionPointer parse_primary();
  ExpressionPointer parse_name();
  ExpressionPointer parse_literal();
  ExpressionPointer parse_brackets();

  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  Syntax& syntax_;
  int& line_;
  Context context_;
  std::map<std::string, Symbol> symbols_;
  std::vector<Usage> usage_;
  /// The unknown filters and tests that no condition guards.
  std::vector<Token> unknown_;
};

}  // namespace treadle::jinja

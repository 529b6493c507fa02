#include "base/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/filters.h"
#include "text/jinja/numbers.h"
#include "text/jinja/operators.h"
#include "text/jinja/parser.h"
#include "text/jinja/printing.h"
#include "text/jinja/tests.h"

namespace treadle::jinja {
namespace {

Value concatenate(const Value& left, const Value& right) { return to_text(left).append(to_text(right)); }
Value logical_not(const Value& operand) { return Value::boolean(!operand.is_true()); }
Value unary_plus(const Value& operand) { return negate(negate(operand)); }

struct Operator {
  std::string_view symbol;
  int precedence;
  BinaryFunction function;
};

/// All of them group from the left, `**` too.
constexpr Operator kOperators[] = {
    {"+", 0, add},    {"-", 0, subtract},      {"~", 1, concatenate}, {"*", 2, multiply},
    {"/", 2, divide}, {"//", 2, floor_divide}, {"%", 2, modulo},      {"**", 3, power},
};

constexpr std::pair<std::string_view, Relation> kRelations[] = {
    {"==", equal},  {"!=", not_equal},        {"<", less},   {"<=", less_or_equal},
    {">", greater}, {">=", greater_or_equal}, {"in", is_in},
};

}  // namespace

ExpressionPointer Parser::make(Expression::Node node) {
  return &syntax_.expressions.emplace_back(Expression{std::move(node), line_});
}

ExpressionPointer Parser::parse_tuple(Rule parse_item) {
  const ExpressionPointer first = (this->*parse_item)();
  if (!at(",")) return first;
  Expressions items{first};
  while (accept(",") && !at_any({")", "}}", "%}"})) items.push_back((this->*parse_item)());
  return make(SequenceLiteral{Kind::tuple, std::move(items)});
}

ExpressionPointer Parser::parse_expression() {
  const Nested nested(*this);
  const std::size_t unknown_before = unknown_.size();
  ExpressionPointer result = parse_or();
  while (accept("if")) {
    const ExpressionPointer condition = parse_or();
    result = make(Conditional{condition, result, accept("else") ? parse_expression() : nullptr});
    unknown_.resize(unknown_before);
  }
  return result;
}

ExpressionPointer Parser::parse_or() {
  ExpressionPointer left = parse_and();
  while (accept("or")) left = make(ShortCircuit{true, left, parse_and()});
  return left;
}

ExpressionPointer Parser::parse_and() {
  ExpressionPointer left = parse_not();
  while (accept("and")) left = make(ShortCircuit{false, left, parse_not()});
  return left;
}

ExpressionPointer Parser::parse_not() {
  if (!accept("not")) return parse_comparison();
  const Nested nested(*this);
  return make(Unary{logical_not, parse_not()});
}

ExpressionPointer Parser::parse_comparison() {
  Comparison node{.first = parse_arithmetic()};
  while (const Relation relation = accept_relation()) node.links.emplace_back(relation, parse_arithmetic());
  return node.links.empty() ? node.first : make(std::move(node));
}

Relation Parser::accept_relation() {
  for (const auto& [symbol, relation] : kRelations) {
    if (accept(symbol)) return relation;
  }
  return at("in", 1) && accept("not") && accept("in") ? is_not_in : nullptr;
}

ExpressionPointer Parser::parse_arithmetic(int lowest_precedence) {
  const auto accept_operator = [&]() -> const Operator* {
    for (const Operator& candidate : kOperators) {
      if (candidate.precedence >= lowest_precedence && accept(candidate.symbol)) return &candidate;
    }
    return nullptr;
  };
  ExpressionPointer left = parse_filtered();
  while (const Operator* found = accept_operator()) {
    left = make(Binary{found->function, left, parse_arithmetic(found->precedence + 1)});
  }
  return left;
}

ExpressionPointer Parser::parse_filtered() {
  ExpressionPointer result = parse_signed();
  while (true) {
    if (accept("|")) {
      result = parse_filter(result);
    } else if (accept("is")) {
      result = parse_test(result);
    } else if (at("(")) {
      result = make(Call{result, parse_arguments()});
    } else {
      return result;
    }
  }
}

Application Parser::parse_builtin(std::string_view kind, const Builtin* (*find)(std::string_view),
                                  ExpressionPointer input) {
  const Token& name = expect(TokenKind::name, fmt::format("the name of a {}", kind));
  const std::string description = fmt::format("{} '{}'", kind, excerpt(name.text));
  const Builtin* builtin = find(name.text);
  if (builtin == nullptr && !context_.conditional) unknown_.push_back({name.kind, description, name.line});
  return {.builtin = builtin, .description = Text(description), .input = input};
}

ExpressionPointer Parser::parse_filter(ExpressionPointer input) {
  Application node = parse_builtin("filter", find_filter, input);
  if (at("(")) node.arguments = parse_arguments();
  return make(std::move(node));
}

ExpressionPointer Parser::parse_test(ExpressionPointer input) {
  const bool negated = accept("not");
  Application node = parse_builtin("test", find_test, input);
  // One argument may follow without brackets, as in `n is divisibleby 3`.
  const TokenKind next = peek().kind;
  const bool is_literal = next == TokenKind::string || next == TokenKind::integer || next == TokenKind::real;
  if (at("(")) {
    node.arguments = parse_arguments();
  } else if (is_literal || at_any({"[", "{"}) || (next == TokenKind::name && !at_any({"else", "or", "and"}))) {
    if (at("is")) fail<FormatError>("one test cannot follow another without brackets");
    node.arguments.positional.push_back(parse_postfix());
  }
  const ExpressionPointer test = make(std::move(node));
  return negated ? make(Unary{logical_not, test}) : test;
}

ExpressionPointer Parser::parse_signed() {
  if (!at_any({"-", "+"})) return parse_postfix();
  const Nested nested(*this);
  const auto function = advance().text == "-" ? negate : unary_plus;
  return make(Unary{function, parse_signed()});
}

ExpressionPointer Parser::parse_postfix() {
  ExpressionPointer result = parse_primary();
  while (true) {
    if (accept(".")) {
      result = peek().kind == TokenKind::integer
                   ? make(Binary{get_item, result, parse_literal()})
                   : make(Attribute{result, Text(expect(TokenKind::name, "the name of an attribute").text)});
    } else if (accept("[")) {
      result = parse_subscript(result);
      expect("]");
    } else if (at("(")) {
      result = make(Call{result, parse_arguments()});
    } else {
      return result;
    }
  }
}

ExpressionPointer Parser::parse_subscript(ExpressionPointer object) {
  const auto parse_bound = [&] { return at_any({":", "]"}) ? nullptr : parse_expression(); };
  const ExpressionPointer start = at(":") ? nullptr : parse_tuple();
  if (!accept(":")) return make(Binary{get_item, object, start});
  const ExpressionPointer stop = parse_bound();
  return make(Slice{object, start, stop, accept(":") ? parse_bound() : nullptr});
}

ArgumentList Parser::parse_arguments() {
  ArgumentList list;
  expect("(");
  for (bool first = true; next_item(")", first); first = false) {
    if (list.spread_keywords != nullptr) fail_expecting("')' after the ** argument");
    if (accept("**")) {
      list.spread_keywords = parse_expression();
    } else if (list.spread_positional == nullptr && accept("*")) {
      list.spread_positional = parse_expression();
    } else if (peek().kind == TokenKind::name && at("=", 1)) {
      const Text name(advance().text);
      advance();
      list.keywords.emplace_back(name, parse_expression());
    } else {
      if (!list.keywords.empty() || list.spread_positional != nullptr) fail_expecting("an argument with a name");
      list.positional.push_back(parse_expression());
    }
  }
  return list;
}

ExpressionPointer Parser::parse_primary() {
  if (peek().kind == TokenKind::name) return parse_name();
  return at_any({"(", "[", "{"}) ? parse_brackets() : parse_literal();
}

ExpressionPointer Parser::parse_name() {
  const std::string& name = advance().text;
  if (name == "true" || name == "True") return make(Literal{Value::boolean(true)});
  if (name == "false" || name == "False") return make(Literal{Value::boolean(false)});
  if (name == "none" || name == "None") return make(Literal{});
  const Symbol symbol = intern(name);
  ++usage(symbol).reads;
  usage(symbol).seen_at_top_level |= context_.top_level;
  return make(Variable{symbol});
}

ExpressionPointer Parser::parse_literal() {
  if (peek().kind == TokenKind::string) {
    std::string text;
    while (peek().kind == TokenKind::string) text += advance().text;
    return make(Literal{Text(text)});
  }
  const Token& token = peek();
  line_ = token.line;
  std::optional<Value> number;
  if (token.kind == TokenKind::integer) {
    if (const auto value = parse_integer(token.text, 0)) number = Value::integer(*value);
  } else if (token.kind == TokenKind::real) {
    if (const auto value = parse_real(token.text)) number = Value::real(*value);
  }
  if (!number) fail_expecting("an expression");
  advance();
  return make(Literal{*number});
}

ExpressionPointer Parser::parse_brackets() {
  if (accept("(")) {
    const ExpressionPointer inner = at(")") ? make(SequenceLiteral{Kind::tuple, {}}) : parse_tuple();
    expect(")");
    return inner;
  }
  if (accept("[")) {
    Expressions items;
    while (next_item("]", items.empty())) items.push_back(parse_expression());
    return make(SequenceLiteral{Kind::list, std::move(items)});
  }
  expect("{");
  DictLiteral dict;
  while (next_item("}", dict.entries.empty())) {
    const ExpressionPointer key = parse_expression();
    expect(":");
    dict.entries.emplace_back(key, parse_expression());
  }
  return make(std::move(dict));
}

}  // namespace treadle::jinja

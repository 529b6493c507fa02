#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "text/jinja/parser.h"

namespace treadle::jinja {

Body Parser::parse_body(Words ends) {
  Body body;
  while (peek().kind != TokenKind::end) {
    const Token& token = advance();
    if (token.kind == TokenKind::block_begin && at_any(ends)) return body;
    Statement statement{.node = Print{}, .line = token.line};
    if (token.kind == TokenKind::data) {
      statement.node = Print{make(Literal{Text(token.text)})};
    } else if (token.kind == TokenKind::print_begin) {
      statement.node = Print{parse_tuple()};
      expect("}}");
    } else {
      statement.node = parse_statement();
      expect("%}");
    }
    body.push_back(&syntax_.statements.emplace_back(std::move(statement)));
  }
  if (ends.size() > 0) fail_expecting(fmt::format("'{}'", *ends.begin()));
  return body;
}

Body Parser::parse_scope(Words ends) {
  const Nested nested(*this);
  context_.top_level = false;
  context_.conditional = false;
  accept(":");
  expect("%}");
  return parse_body(ends);
}

Statement::Node Parser::parse_statement() {
  const std::string& tag = expect(TokenKind::name, "the name of a tag").text;
  if (tag == "if") return parse_if();
  if (tag == "for") return parse_for();
  if (tag == "set") return parse_set();
  if (tag == "with") return parse_with();
  if (tag == "macro") return parse_macro();
  if (tag == "call") return parse_call_block();
  if (tag == "filter") return parse_capture({}, parse_filter(make(Variable{Symbol::captured})), "endfilter");
  if (tag == "print") return Print{parse_expression()};
  if (tag == "generation") {
    // transformers notes where such text lies, for training, and prints it as it is.
    const bool could_break = std::exchange(context_.can_break, false);
    Capture capture = parse_capture({}, make(Variable{Symbol::captured}), "endgeneration");
    context_.can_break = could_break;
    return capture;
  }
  if (tag == "break" || tag == "continue") {
    if (!context_.can_break) fail<FormatError>("'{}' is outside a loop", tag);
    return tag == "break" ? Flow::leave_loop : Flow::next_item;
  }
  if (tag.starts_with("end") || tag == "else" || tag == "elif") fail<FormatError>("'{}' is out of place", excerpt(tag));
  fail<UnsupportedError>("unknown tag '{}'", excerpt(tag));
}

If Parser::parse_if() {
  const Nested nested(*this);
  context_.conditional = true;
  If node;
  std::string_view word = "if";
  while (word != "endif") {
    const ExpressionPointer condition = word == "else" ? nullptr : parse_tuple(&Parser::parse_or);
    accept(":");
    expect("%}");
    node.branches.push_back(
        {condition, word == "else" ? parse_body({"endif"}) : parse_body({"endif", "elif", "else"})});
    word = advance().text;
  }
  return node;
}

For Parser::parse_for() {
  For node{.target = parse_target()};
  expect("in");
  node.iterable = parse_tuple(&Parser::parse_or);
  const Context outer = context_;
  context_.top_level = false;
  if (accept("if")) node.condition = parse_expression();
  node.recursive = accept("recursive");
  context_.can_break = true;
  node.body = parse_scope({"endfor", "else"});
  context_.can_break = outer.can_break && !node.recursive;
  if (accept("else")) node.otherwise = parse_scope({"endfor"});
  advance();
  context_ = outer;
  return node;
}

Statement::Node Parser::parse_set() {
  Target target = parse_target();
  if (accept("=")) {
    const ExpressionPointer value = parse_tuple();
    note_assignment(target);
    return Set{std::move(target), value};
  }
  note_assignment(target);
  return parse_capture(std::move(target), make(Variable{Symbol::captured}), "endset");
}

Capture Parser::parse_capture(std::optional<Target> target, ExpressionPointer filters, std::string_view end) {
  while (accept("|")) filters = parse_filter(filters);
  Capture node{std::move(target), filters, parse_scope({end})};
  advance();
  return node;
}

With Parser::parse_with() {
  With node;
  while (!at("%}")) {
    if (!node.bindings.empty()) expect(",");
    Target target = parse_target();
    expect("=");
    node.bindings.push_back({std::move(target), parse_expression()});
  }
  node.body = parse_scope({"endwith"});
  advance();
  return node;
}

Macro Parser::parse_macro() {
  Macro macro{.name = parse_assignable_name()};
  note_assignment({.symbol = macro.name});
  parse_parameters(macro);
  parse_macro_body(macro, "endmacro");
  return macro;
}

CallBlock Parser::parse_call_block() {
  CallBlock node{.caller = {.name = Symbol::caller}};
  if (at("(")) parse_parameters(node.caller);
  node.call = std::get_if<Call>(&parse_expression()->node);
  if (node.call == nullptr) fail<FormatError>("'call' must be followed by a call");
  parse_macro_body(node.caller, "endcall");
  return node;
}

void Parser::parse_parameters(Macro& macro) {
  const Nested nested(*this);
  context_.top_level = false;
  expect("(");
  std::vector<Macro::Parameter>& parameters = macro.parameters;
  while (next_item(")", parameters.empty())) {
    const Symbol symbol = parse_assignable_name();
    if (!parameters.empty() && parameters.back().fallback != nullptr && !at("=")) fail_expecting("a default value");
    parameters.push_back({symbol, accept("=") ? parse_expression() : nullptr});
  }
}

void Parser::parse_macro_body(Macro& macro, std::string_view end) {
  const auto reads = [&](Symbol symbol) { return usage(symbol).reads; };
  const std::size_t callers = reads(Symbol::caller);
  const std::size_t varargs = reads(Symbol::varargs);
  const std::size_t kwargs = reads(Symbol::kwargs);
  const bool could_break = std::exchange(context_.can_break, false);
  macro.body = parse_scope({end});
  context_.can_break = could_break;
  advance();

  const auto is_implied = [&](Symbol symbol, std::size_t earlier_reads) {
    return reads(symbol) > earlier_reads &&
           std::none_of(macro.parameters.begin(), macro.parameters.end(),
                        [&](const Macro::Parameter& parameter) { return parameter.symbol == symbol; });
  };
  macro.takes_caller = is_implied(Symbol::caller, callers);
  macro.takes_varargs = is_implied(Symbol::varargs, varargs);
  macro.takes_kwargs = is_implied(Symbol::kwargs, kwargs);
}

Symbol Parser::parse_assignable_name() {
  if (at_any({"true", "false", "none", "True", "False", "None"})) fail_expecting("a name to assign to");
  return intern(expect(TokenKind::name, "a name to assign to").text);
}

Target Parser::parse_target() {
  Target first = parse_single_target();
  if (!at(",")) return first;
  Target tuple;
  tuple.parts.push_back(std::move(first));
  while (accept(",") && !at(")")) tuple.parts.push_back(parse_single_target());
  return tuple;
}

Target Parser::parse_single_target() {
  if (accept("(")) {
    const Nested nested(*this);
    Target inner = parse_target();
    expect(")");
    return inner;
  }
  Target target{.symbol = parse_assignable_name()};
  if (target.symbol == Symbol::loop && context_.can_break) fail<FormatError>("cannot assign to 'loop' in a loop");
  if (accept(".")) target.attribute = Text(expect(TokenKind::name, "the name of an attribute").text);
  return target;
}

void Parser::note_assignment(const Target& target) {
  for (const Target& part : target.parts) note_assignment(part);
  if (!context_.top_level || !target.parts.empty()) return;
  const bool seen = std::exchange(usage(target.symbol).seen_at_top_level, true);
  if (!seen && !context_.conditional && target.attribute.empty()) syntax_.shadowed.push_back(target.symbol);
}

}  // namespace treadle::jinja

#pragma once

#include <ctime>

#include "text/jinja/arguments.h"
#include "text/jinja/dict.h"
#include "text/jinja/objects.h"
#include "text/jinja/scope.h"
#include "text/jinja/syntax.h"

namespace treadle::jinja {

/// Renders a template once, by walking its syntax.
class Evaluator {
 public:
  /// `line` follows the evaluator, so that after an error it says where that was.
  Evaluator(const Syntax& syntax, int& line) : syntax_(syntax), line_(line) {}

  Text render(const Dict& variables, const std::tm& now);

 private:
  // Statements: evaluate_statements.cpp.
  Flow execute(const Body& body, Scope& scope, Text& out);
  Flow execute(const Print& node, Scope& scope, Text& out);
  Flow execute(const If& node, Scope& scope, Text& out);
  Flow execute(const For& node, Scope& scope, Text& out);
  Flow execute(const Set& node, Scope& scope, Text& out);
  Flow execute(const Capture& node, Scope& scope, Text& out);
  Flow execute(const With& node, Scope& scope, Text& out);
  Flow execute(const Macro& node, Scope& scope, Text& out);
  Flow execute(const CallBlock& node, Scope& scope, Text& out);
  static Flow execute(Flow jump, Scope& /*scope*/, Text& /*out*/) { return jump; }
  Flow run_loop(const For& node, const Value& iterable, int depth, const Scope& scope, Text& out);
  void assign(const Target& target, const Value& value, Scope& scope);
  Value make_macro(const Macro& macro, Scope& scope);
  void bind_parameters(const Macro& macro, Arguments& arguments, Scope& scope);

  // Expressions: evaluate_expressions.cpp.
  /// A part that was left out gives none.
  Value evaluate(ExpressionPointer expression, const Scope& scope);
  static Value evaluate(const Literal& node, const Scope& /*scope*/) { return node.value; }
  Value evaluate(const Variable& node, const Scope& scope);
  Value evaluate(const SequenceLiteral& node, const Scope& scope);
  Value evaluate(const DictLiteral& node, const Scope& scope);
  Value evaluate(const Attribute& node, const Scope& scope);
  Value evaluate(const Slice& node, const Scope& scope);
  Value evaluate(const Unary& node, const Scope& scope);
  Value evaluate(const Binary& node, const Scope& scope);
  Value evaluate(const ShortCircuit& node, const Scope& scope);
  Value evaluate(const Comparison& node, const Scope& scope);
  Value evaluate(const Conditional& node, const Scope& scope);
  Value evaluate(const Call& node, const Scope& scope);
  Value evaluate(const Application& node, const Scope& scope);
  Arguments evaluate_arguments(const ArgumentList& list, const Scope& scope);

  const Syntax& syntax_;
  int& line_;
  Heap heap_;
  /// What each symbol means where no scope has it.
  Items globals_;
};

}  // namespace treadle::jinja

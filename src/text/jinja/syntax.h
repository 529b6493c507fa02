#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "text/jinja/arguments.h"
#include "text/jinja/value.h"

// A parsed template. Nodes point at each other and are owned by Syntax, so freeing a deep tree does not recurse.

namespace treadle::jinja {

/// A variable, as an index into Syntax::names. The language itself binds those that have a name here.
enum class Symbol : std::size_t {
  loop,
  caller,
  varargs,
  kwargs,
  /// The text of a `set` or `filter` block, as the input of its filters.
  captured,
};

struct Expression;
struct Statement;

/// Null stands for a part that was left out.
using ExpressionPointer = const Expression*;
using Expressions = std::vector<ExpressionPointer>;
using Body = std::vector<const Statement*>;

struct ArgumentList {
  Expressions positional;
  std::vector<std::pair<Text, ExpressionPointer>> keywords;
  /// `*list` and `**dict`.
  ExpressionPointer spread_positional = nullptr;
  ExpressionPointer spread_keywords = nullptr;
};

struct Literal {
  Value value;
};

struct Variable {
  Symbol symbol;
};

struct SequenceLiteral {
  Kind kind;
  Expressions items;
};

struct DictLiteral {
  std::vector<std::pair<ExpressionPointer, ExpressionPointer>> entries;
};

struct Attribute {
  ExpressionPointer object;
  Text name;
};

struct Slice {
  ExpressionPointer object, start, stop, step;
};

struct Unary {
  Value (*function)(const Value&);
  ExpressionPointer operand;
};

using BinaryFunction = Value (*)(const Value&, const Value&);

/// Arithmetic, `~` or a subscript.
struct Binary {
  BinaryFunction function;
  ExpressionPointer left, right;
};

/// `or` is decided by a true left side, and `and` by a false one.
struct ShortCircuit {
  bool decided_by;
  ExpressionPointer left, right;
};

using Relation = bool (*)(const Value&, const Value&);

/// `a < b <= c`.
struct Comparison {
  ExpressionPointer first;
  std::vector<std::pair<Relation, ExpressionPointer>> links;
};

struct Conditional {
  ExpressionPointer condition, if_true, if_false;
};

struct Call {
  ExpressionPointer callee;
  ArgumentList arguments;
};

/// A filter or a test.
struct Application {
  /// Null if it is unknown, which inside a condition is an error only once it is reached.
  const Builtin* builtin;
  /// Such as "filter 'trim'".
  Text description;
  ExpressionPointer input;
  ArgumentList arguments;
};

struct Expression {
  using Node = std::variant<Literal, Variable, SequenceLiteral, DictLiteral, Attribute, Slice, Unary, Binary,
                            ShortCircuit, Comparison, Conditional, Call, Application>;
  Node node;
  int line;
};

/// What is assigned to: `name`, `name.attribute`, or several targets that a sequence is unpacked into.
struct Target {
  Symbol symbol{};
  Text attribute;
  std::vector<Target> parts;
};

struct Print {
  ExpressionPointer value;
};

struct If {
  struct Branch {
    /// Null for `else`.
    ExpressionPointer condition;
    Body body;
  };
  std::vector<Branch> branches;
};

struct For {
  Target target;
  ExpressionPointer iterable = nullptr;
  ExpressionPointer condition = nullptr;
  bool recursive = false;
  Body body;
  Body otherwise;
};

struct Set {
  Target target;
  ExpressionPointer value;
};

/// Renders a body, passes it through filters, and assigns the result or else prints it.
struct Capture {
  std::optional<Target> target;
  ExpressionPointer filters = nullptr;
  Body body;
};

struct With {
  std::vector<Set> bindings;
  Body body;
};

struct Macro {
  struct Parameter {
    Symbol symbol;
    ExpressionPointer fallback;
  };
  Symbol name{};
  std::vector<Parameter> parameters;
  Body body;
  // A macro accepts these only if its body mentions them.
  bool takes_caller = false;
  bool takes_varargs = false;
  bool takes_kwargs = false;
};

struct CallBlock {
  Macro caller;
  const Call* call = nullptr;
};

/// `break` or `continue`, and so also the way in which a statement ends.
enum class Flow : std::uint8_t { onward, next_item, leave_loop };

struct Statement {
  using Node = std::variant<Print, If, For, Set, Capture, With, Macro, CallBlock, Flow>;
  Node node;
  int line;
};

struct Syntax {
  Body body;
  std::vector<Text> names;
  /// Variables that the top level sets before it reads them, and outside any `if`. Jinja hides the request's variables
  /// of these names from the start, from loops and macros too.
  std::vector<Symbol> shadowed;

  std::deque<Expression> expressions;
  std::deque<Statement> statements;

  const Text& name(Symbol symbol) const { return names[static_cast<std::size_t>(symbol)]; }
};

}  // namespace treadle::jinja

#include <utility>

#include "base/fail.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/globals.h"
#include "text/jinja/loop.h"
#include "text/jinja/printing.h"

namespace treadle::jinja {

Text Evaluator::render(const Dict& variables, const std::tm& now) {
  const Dict functions = make_globals(heap_, now);
  for (const Text& name : syntax_.names) {
    const Value* found = variables.find(name);
    if (found == nullptr) found = functions.find(name);
    globals_.push_back(found != nullptr ? *found : Value::undefined(name));
  }
  for (const Symbol symbol : syntax_.shadowed) {
    globals_[static_cast<std::size_t>(symbol)] = Value::undefined(syntax_.name(symbol));
  }
  Scope scope;
  Text out;
  execute(syntax_.body, scope, out);
  return out;
}

Flow Evaluator::execute(const Body& body, Scope& scope, Text& out) {
  const Budget::Descent descent;
  for (const Statement* statement : body) {
    Budget::spend();
    const int outer_line = std::exchange(line_, statement->line);
    const Flow flow = std::visit([&](const auto& node) { return this->execute(node, scope, out); }, statement->node);
    line_ = outer_line;
    if (flow != Flow::onward) return flow;
  }
  return Flow::onward;
}

Flow Evaluator::execute(const Print& node, Scope& scope, Text& out) {
  out.append(to_text(evaluate(node.value, scope)));
  return Flow::onward;
}

Flow Evaluator::execute(const If& node, Scope& scope, Text& out) {
  for (const auto& [condition, body] : node.branches) {
    if (condition == nullptr || evaluate(condition, scope).is_true()) return execute(body, scope, out);
  }
  return Flow::onward;
}

Flow Evaluator::execute(const For& node, Scope& scope, Text& out) {
  return run_loop(node, evaluate(node.iterable, scope), 0, scope, out);
}

Flow Evaluator::run_loop(const For& node, const Value& iterable, int depth, const Scope& scope, Text& out) {
  Loop::Hooks hooks;
  if (node.condition != nullptr) {
    hooks.accepts = [&](const Value& item) {
      Scope trial(&scope);
      assign(node.target, item, trial);
      return evaluate(node.condition, trial).is_true();
    };
  }
  if (node.recursive) {
    hooks.recurse = [&](const Value& inner) {
      Text rendered;
      run_loop(node, inner, depth + 1, scope, rendered);
      return Value(rendered);
    };
  }
  const Value list = iterable.iterate();
  const auto loop = make_metered<Loop>(list, depth, std::move(hooks), heap_);
  const Value loop_variable = Value::object(loop, list);

  // As in Jinja, `else` runs unless some pass has reached the end of the body.
  bool completed_a_pass = false;
  while (const std::optional<Value> item = loop->next()) {
    Scope pass(&scope);
    assign(node.target, *item, pass);
    pass.set(Symbol::loop, loop_variable);
    const Flow flow = execute(node.body, pass, out);
    if (flow == Flow::leave_loop) break;
    completed_a_pass = completed_a_pass || flow == Flow::onward;
  }
  loop->finish();
  Scope rest(&scope);
  return completed_a_pass ? Flow::onward : execute(node.otherwise, rest, out);
}

Flow Evaluator::execute(const Set& node, Scope& scope, Text& /*out*/) {
  assign(node.target, evaluate(node.value, scope), scope);
  return Flow::onward;
}

void Evaluator::assign(const Target& target, const Value& value, Scope& scope) {
  Budget::spend();
  if (!target.parts.empty()) {
    const Value list = value.iterate();
    if (list.length() != target.parts.size()) {
      fail<ValueError>("cannot unpack {} values into {} names", list.length(), target.parts.size());
    }
    for (std::size_t index = 0; index < list.length(); ++index) assign(target.parts[index], list.items()[index], scope);
  } else if (target.attribute.empty()) {
    scope.set(target.symbol, value);
  } else {
    const Value owner = evaluate(Variable{target.symbol}, scope);
    auto* space = owner.is(Kind::object) ? dynamic_cast<Namespace*>(&owner.as_object()) : nullptr;
    if (space == nullptr) owner.fail_expecting("a namespace to set an attribute of");
    space->set(target.attribute, value);
  }
}

Flow Evaluator::execute(const Capture& node, Scope& scope, Text& out) {
  Scope inner(&scope);
  Text text;
  if (const Flow flow = execute(node.body, inner, text); flow != Flow::onward) return flow;
  inner.set(Symbol::captured, text);
  const Value value = evaluate(node.filters, inner);
  if (node.target) {
    assign(*node.target, value, scope);
  } else {
    out.append(value.as_text());
  }
  return Flow::onward;
}

Flow Evaluator::execute(const With& node, Scope& scope, Text& out) {
  Scope inner(&scope);
  for (const auto& [target, value] : node.bindings) assign(target, evaluate(value, scope), inner);
  return execute(node.body, inner, out);
}

Flow Evaluator::execute(const Macro& node, Scope& scope, Text& /*out*/) {
  scope.set(node.name, make_macro(node, scope));
  return Flow::onward;
}

Flow Evaluator::execute(const CallBlock& node, Scope& scope, Text& out) {
  const Value callee = evaluate(node.call->callee, scope);
  Arguments arguments = evaluate_arguments(node.call->arguments, scope);
  arguments.add(syntax_.name(Symbol::caller), make_macro(node.caller, scope));
  out.append(call(callee, std::move(arguments)).as_text());
  return Flow::onward;
}

Value Evaluator::make_macro(const Macro& macro, Scope& scope) {
  const std::string_view name = syntax_.name(macro.name).view();
  return make_function(name, [this, &macro, name, watched = scope.watch()](Arguments& arguments) {
    const std::shared_ptr<const Scope> home = watched.lock();
    if (!home) fail<UnsupportedError>("the macro '{}' is called after the block that defines it has ended", name);
    Scope frame(home.get());
    bind_parameters(macro, arguments, frame);
    Text out;
    execute(macro.body, frame, out);
    return Value(out);
  });
}

void Evaluator::bind_parameters(const Macro& macro, Arguments& arguments, Scope& scope) {
  Budget::spend(macro.parameters.size());
  // Defaults come second, since one may refer to a later parameter.
  MeteredVector<const Macro::Parameter*> left_out;
  for (const Macro::Parameter& parameter : macro.parameters) {
    const Text& name = syntax_.name(parameter.symbol);
    std::optional<Value> given = arguments.take_if_given(name.view());
    if (!given && parameter.fallback != nullptr) left_out.push_back(&parameter);
    scope.set(parameter.symbol, given ? *std::move(given) : Value::undefined(name, "was not passed to the macro"));
  }
  if (macro.takes_caller) {
    const Value absent = Value::undefined(syntax_.name(Symbol::caller), "needs a 'call' block");
    scope.set(Symbol::caller, arguments.take_keyword("caller").value_or(absent));
  }
  if (macro.takes_varargs) {
    scope.set(Symbol::varargs, Value::sequence(arguments.take_remaining_positional(), Kind::tuple));
  }
  if (macro.takes_kwargs) scope.set(Symbol::kwargs, Value::dict(arguments.take_remaining_keywords()));
  for (const Macro::Parameter* parameter : left_out) scope.set(parameter->symbol, evaluate(parameter->fallback, scope));
}

}  // namespace treadle::jinja

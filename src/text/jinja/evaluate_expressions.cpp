#include <utility>

#include "base/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/evaluator.h"

namespace treadle::jinja {

Value Evaluator::evaluate(ExpressionPointer expression, const Scope& scope) {
  if (expression == nullptr) return {};
  const Budget::Descent descent;
  const int outer_line = std::exchange(line_, expression->line);
  Value value = std::visit([&](const auto& node) { return this->evaluate(node, scope); }, expression->node);
  line_ = outer_line;
  return value;
}

Value Evaluator::evaluate(const Variable& node, const Scope& scope) {
  const Value* local = scope.find(node.symbol);
  return local != nullptr ? *local : globals_[static_cast<std::size_t>(node.symbol)];
}

Value Evaluator::evaluate(const SequenceLiteral& node, const Scope& scope) {
  Items items;
  for (const ExpressionPointer item : node.items) items.push_back(evaluate(item, scope));
  return Value::sequence(std::move(items), node.kind);
}

Value Evaluator::evaluate(const DictLiteral& node, const Scope& scope) {
  Dict dict;
  for (const auto& entry : node.entries) {
    Value key = evaluate(entry.first, scope);
    dict.set(std::move(key), evaluate(entry.second, scope));
  }
  return Value::dict(std::move(dict));
}

Value Evaluator::evaluate(const Attribute& node, const Scope& scope) {
  return get_attribute(evaluate(node.object, scope), node.name);
}

Value Evaluator::evaluate(const Slice& node, const Scope& scope) {
  const Value object = evaluate(node.object, scope);
  const Value start = evaluate(node.start, scope);
  const Value stop = evaluate(node.stop, scope);
  return get_slice(object, start, stop, evaluate(node.step, scope));
}

Value Evaluator::evaluate(const Unary& node, const Scope& scope) {
  return node.function(evaluate(node.operand, scope));
}

Value Evaluator::evaluate(const Binary& node, const Scope& scope) {
  const Value left = evaluate(node.left, scope);
  return node.function(left, evaluate(node.right, scope));
}

Value Evaluator::evaluate(const ShortCircuit& node, const Scope& scope) {
  Value left = evaluate(node.left, scope);
  return left.is_true() == node.decided_by ? std::move(left) : evaluate(node.right, scope);
}

Value Evaluator::evaluate(const Comparison& node, const Scope& scope) {
  Value left = evaluate(node.first, scope);
  for (const auto& [holds, operand] : node.links) {
    Value right = evaluate(operand, scope);
    if (!holds(left, right)) return Value::boolean(false);
    left = std::move(right);
  }
  return Value::boolean(true);
}

Value Evaluator::evaluate(const Conditional& node, const Scope& scope) {
  if (evaluate(node.condition, scope).is_true()) return evaluate(node.if_true, scope);
  if (node.if_false != nullptr) return evaluate(node.if_false, scope);
  return Value::undefined(Text("else"), "is missing from an inline 'if' whose condition is false");
}

Value Evaluator::evaluate(const Call& node, const Scope& scope) {
  const Value callee = evaluate(node.callee, scope);
  return call(callee, evaluate_arguments(node.arguments, scope));
}

Value Evaluator::evaluate(const Application& node, const Scope& scope) {
  if (node.builtin == nullptr) fail<UnsupportedError>("unknown {}", node.description.view());
  const Value input = evaluate(node.input, scope);
  return (*node.builtin)(input, evaluate_arguments(node.arguments, scope));
}

Arguments Evaluator::evaluate_arguments(const ArgumentList& list, const Scope& scope) {
  Arguments arguments;
  for (const ExpressionPointer argument : list.positional) arguments.add(evaluate(argument, scope));
  if (list.spread_positional != nullptr) {
    const Value spread = evaluate(list.spread_positional, scope).iterate();
    for (const Value& argument : spread.items()) arguments.add(argument);
  }
  for (const auto& [keyword, argument] : list.keywords) arguments.add(keyword, evaluate(argument, scope));
  if (list.spread_keywords != nullptr) {
    const Value spread = evaluate(list.spread_keywords, scope);
    for (const auto& [keyword, argument] : spread.as_dict()) arguments.add(keyword.as_text(), argument);
  }
  return arguments;
}

}  // namespace treadle::jinja

#pragma once

#include <memory>
#include <utility>

#include "text/jinja/syntax.h"
#include "text/jinja/value.h"

namespace treadle::jinja {

/// The variables of a template, of one pass through a loop, or of one call of a macro. It lives on the stack.
class Scope {
 public:
  explicit Scope(const Scope* parent = nullptr) : parent_(parent) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  /// Null if neither this scope nor one around it has the variable.
  const Value* find(Symbol symbol) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
      Budget::spend(scope->variables_.size() / 16);
      for (const auto& [name, value] : scope->variables_) {
        if (name == symbol) return &value;
      }
    }
    return nullptr;
  }

  void set(Symbol symbol, Value value) {
    Budget::spend(variables_.size() / 16);
    for (auto& [name, old_value] : variables_) {
      if (name != symbol) continue;
      old_value = std::move(value);
      return;
    }
    variables_.emplace_back(symbol, std::move(value));
  }

  /// A reference that expires with the scope. A macro, which its scope holds, must not hold the scope in turn.
  std::weak_ptr<const Scope> watch() {
    if (!anchor_) anchor_ = std::shared_ptr<const Scope>(this, [](const Scope*) {});
    return anchor_;
  }

 private:
  const Scope* parent_;
  MeteredVector<std::pair<Symbol, Value>> variables_;
  std::shared_ptr<const Scope> anchor_;
};

}  // namespace treadle::jinja

#pragma once

#include <functional>
#include <list>
#include <string_view>

#include "text/jinja/arguments.h"
#include "text/jinja/dict.h"
#include "text/jinja/value.h"

namespace treadle::jinja {

/// A value that calls `body`, and refuses the arguments that it leaves. `held` is the deepest value that it captures.
Value make_function(std::string_view name, std::function<Value(Arguments&)> body, const Value& held = {});

/// What `namespace()` returns: the one thing that a template can change.
class Namespace : public Object {
 public:
  std::string_view type_name() const override { return "namespace"; }
  std::optional<Value> attribute(const Value& self, const Text& name) override;

  void set(const Value& name, Value value);

 private:
  Dict attributes_;
};

/// Owns the namespaces of one rendering. Values only point at them, so a namespace that holds itself is no leak, and
/// a long chain of them is no deep recursion.
class Heap {
 public:
  Namespace& make_namespace() { return namespaces_.emplace_back(); }
  static Value refer_to(Namespace& owned);

 private:
  std::list<Namespace, Metered<Namespace>> namespaces_;
};

}  // namespace treadle::jinja

#pragma once

#include <optional>
#include <string_view>

#include "text/jinja/arguments.h"
#include "text/jinja/value.h"

namespace treadle::jinja {

/// The method of a string, a list or a dict, bound to it. One that would change its object is an undefined value, as
/// in Jinja's immutable sandbox.
std::optional<Value> find_method(const Value& self, const Text& name);

/// Null if strings have no such method.
const Builtin* find_string_method(std::string_view name);

}  // namespace treadle::jinja

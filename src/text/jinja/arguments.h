#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "text/jinja/dict.h"
#include "text/jinja/value.h"

namespace treadle::jinja {

/// The arguments of one call. The function takes its parameters in order, each by position or else by keyword, and
/// whoever called it refuses any that are left.
class Arguments {
 public:
  explicit Arguments(Items positional = {}) : positional_(std::move(positional)) {}

  void add(Value value);
  void add(const Text& keyword, Value value);

  Value take(std::string_view name);
  Value take(std::string_view name, Value fallback);
  std::optional<Value> take_if_given(std::string_view name);
  std::optional<Value> take_keyword(std::string_view name);
  bool take_flag(std::string_view name) { return take(name, {}).is_true(); }
  std::int64_t take_integer(std::string_view name, std::int64_t fallback);
  /// Nothing if the argument is left out or none.
  std::optional<Text> take_text_or_none(std::string_view name);

  Items take_remaining_positional();
  Dict take_remaining_keywords();
  /// All that is left, to pass on to another function.
  Arguments take_remaining();

  std::size_t size() const { return positional_.size() + keywords_.size(); }
  bool has_positional() const { return next_ < positional_.size(); }
  void refuse_keywords(std::string_view function) const;
  void refuse_remaining(std::string_view function) const;

 private:
  Items positional_;
  std::size_t next_ = 0;
  MeteredVector<Dict::Entry> keywords_;
};

/// A filter, a test or a method: a function of a value and of further arguments.
struct Builtin {
  std::string_view name;
  Value (*function)(const Value& self, Arguments& arguments);

  Value operator()(const Value& self, Arguments arguments) const;
};

/// Null if the table has none of that name.
const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name);

/// Calls a function, a method or a macro.
Value call(const Value& callee, Arguments arguments);

}  // namespace treadle::jinja

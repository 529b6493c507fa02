#include "text/jinja/arguments.h"

#include <utility>

#include "base/fail.h"
#include "text/jinja/operators.h"

namespace treadle::jinja {

void Arguments::add(Value value) {
  Budget::spend();
  positional_.push_back(std::move(value));
}

void Arguments::add(const Text& keyword, Value value) {
  for (const Dict::Entry& entry : keywords_) {
    if (equal(entry.key, keyword)) fail<ValueError>("the argument '{}' is given twice", excerpt(keyword.view()));
  }
  keywords_.push_back({keyword, std::move(value)});
}

Value Arguments::take(std::string_view name) {
  std::optional<Value> value = take_if_given(name);
  if (!value) fail<ValueError>("the argument '{}' is missing", name);
  return *std::move(value);
}

Value Arguments::take(std::string_view name, Value fallback) {
  return take_if_given(name).value_or(std::move(fallback));
}

std::optional<Value> Arguments::take_if_given(std::string_view name) {
  return has_positional() ? std::move(positional_[next_++]) : take_keyword(name);
}

std::optional<Value> Arguments::take_keyword(std::string_view name) {
  for (auto entry = keywords_.begin(); entry != keywords_.end(); ++entry) {
    Budget::spend_on_bytes(name.size());
    if (entry->key.as_text().view() != name) continue;
    Value value = std::move(entry->value);
    keywords_.erase(entry);
    return value;
  }
  return std::nullopt;
}

std::int64_t Arguments::take_integer(std::string_view name, std::int64_t fallback) {
  return take(name, Value::integer(fallback)).as_integer();
}

std::optional<Text> Arguments::take_text_or_none(std::string_view name) {
  const Value value = take(name, {});
  return value.is(Kind::none) ? std::nullopt : std::optional(value.as_text());
}

Items Arguments::take_remaining_positional() {
  Items rest;
  while (has_positional()) rest.push_back(std::move(positional_[next_++]));
  return rest;
}

Dict Arguments::take_remaining_keywords() {
  Dict rest;
  for (auto& [key, value] : std::exchange(keywords_, {})) rest.set(std::move(key), std::move(value));
  return rest;
}

Arguments Arguments::take_remaining() {
  Arguments rest(take_remaining_positional());
  rest.keywords_ = std::exchange(keywords_, {});
  return rest;
}

void Arguments::refuse_keywords(std::string_view function) const {
  if (keywords_.empty()) return;
  fail<ValueError>("'{}' got the unexpected argument '{}'", function, excerpt(keywords_.front().key.as_text().view()));
}

void Arguments::refuse_remaining(std::string_view function) const {
  if (has_positional()) fail<ValueError>("'{}' got {} arguments, but takes {}", function, positional_.size(), next_);
  refuse_keywords(function);
}

Value Builtin::operator()(const Value& self, Arguments arguments) const {
  const Budget::Descent descent;
  Budget::spend(arguments.size());
  Value result = function(self, arguments);
  arguments.refuse_remaining(name);
  return result;
}

const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name) {
  for (const Builtin& builtin : table) {
    if (builtin.name == name) return &builtin;
  }
  return nullptr;
}

Value call(const Value& callee, Arguments arguments) { return callee.as_object().call(arguments); }

}  // namespace treadle::jinja

#include "text/jinja/value.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/fail.h"
#include "text/jinja/dict.h"
#include "text/jinja/unicode.h"

namespace treadle::jinja {

struct Value::Sequence {
  Items items;
  /// How many items a generator has given out.
  std::size_t consumed = 0;
};

void check_item_count(std::size_t count) {
  if (count > kMaxItems) fail<LimitError>("a list or a dict has more than {} items", kMaxItems);
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t most_bytes = 400;
  std::string line;
  for (const Character& character : Characters(text)) {
    if (line.size() >= most_bytes) return line + "...";
    line += is_printable(character.code) ? to_utf8(character.code) : " ";
  }
  return line;
}

Value Value::boolean(bool value) {
  Value result(Kind::boolean);
  result.integer_ = value ? 1 : 0;
  return result;
}

Value Value::integer(std::int64_t value) {
  Value result(Kind::integer);
  result.integer_ = value;
  return result;
}

Value Value::natural(std::uint64_t value) {
  Value result(value > std::numeric_limits<std::int64_t>::max() ? Kind::large_integer : Kind::integer);
  result.integer_ = static_cast<std::int64_t>(value);
  return result;
}

Value Value::real(double value) {
  Value result(Kind::real);
  result.real_ = value;
  return result;
}

Value Value::markup(Text text) {
  Value result(Kind::markup);
  result.text_ = std::move(text);
  return result;
}

Value Value::sequence(Items items, Kind kind) {
  check_item_count(items.size());
  Budget::spend(1 + (items.size() / 2));
  Value result(kind);
  for (const Value& item : items) result.hold(item);
  result.payload_ = make_metered<Sequence>(Sequence{.items = std::move(items)});
  return result;
}

Value Value::dict(Dict entries) {
  Value result(Kind::dict);
  for (const auto& [key, value] : entries) {
    result.hold(key);
    result.hold(value);
  }
  result.payload_ = make_metered<Dict>(std::move(entries));
  return result;
}

Value Value::object(std::shared_ptr<Object> object, const Value& held) {
  Value result(Kind::object);
  result.hold(held);
  result.payload_ = std::move(object);
  return result;
}

Value Value::undefined(Text name, const char* complaint) {
  Value result(Kind::undefined);
  result.text_ = std::move(name);
  result.complaint_ = complaint;
  return result;
}

void Value::hold(const Value& part) {
  nesting_ = std::max(nesting_, part.nesting_ + 1);
  if (nesting_ > kMaxValueNesting) fail<LimitError>("values nest more than {} deep", kMaxValueNesting);
}

bool Value::is_true() const {
  if (is_number()) return is(Kind::real) ? real_ != 0 : integer_ != 0;
  if (is_string()) return !text_.empty();
  return is(Kind::generator) || is(Kind::object) || (!is(Kind::none) && length() > 0);
}

bool Value::is_same_as(const Value& other) const {
  if (kind_ != other.kind_ || is(Kind::undefined)) return false;
  if (is_number()) return as_number() == other.as_number();
  if (!is_string()) return payload_ == other.payload_;
  Budget::spend_on_bytes(text_.size());
  return text_.view() == other.text_.view();
}

std::string_view Value::type_name() const {
  static constexpr std::array names{"undefined",   "none",       "bool",      "int",   "int",   "float",
                                    "str",         "Markup",     "list",      "tuple", "range", "dict_keys",
                                    "dict_values", "dict_items", "generator", "dict"};
  return is(Kind::object) ? as_object().type_name() : names.at(static_cast<std::size_t>(kind_));
}

std::int64_t Value::as_integer() const {
  if (!is_integer()) fail_expecting("an integer");
  if (is(Kind::large_integer)) fail<LimitError>("cannot compute with an integer that needs more than 64 bits");
  return integer_;
}

long double Value::as_number() const {
  if (!is_number()) fail_expecting("a number");
  if (is(Kind::large_integer)) return static_cast<std::uint64_t>(integer_);
  return is(Kind::real) ? real_ : static_cast<long double>(integer_);
}

const Text& Value::as_text() const {
  if (!is_string()) fail_expecting("a string");
  return text_;
}

const Items& Value::items() const {
  if (!has_items()) fail_expecting("a list");
  return static_cast<const Sequence*>(payload_.get())->items;
}

const Dict& Value::as_dict() const {
  if (!is(Kind::dict)) fail_expecting("a dict");
  return *static_cast<const Dict*>(payload_.get());
}

Object& Value::as_object() const {
  if (!is(Kind::object)) fail_expecting("a function or a macro");
  return *static_cast<Object*>(payload_.get());
}

Value Value::iterate(std::size_t limit) const {
  if (!is_iterable()) fail_expecting("something to loop over");
  if (has_items() && !is(Kind::generator)) {
    Value list = *this;
    list.kind_ = Kind::list;
    return list;
  }
  Items visited;
  if (is(Kind::generator)) {
    auto& [items, consumed] = *static_cast<Sequence*>(payload_.get());
    while (consumed < items.size() && visited.size() < limit) visited.push_back(items[consumed++]);
  } else if (is(Kind::dict)) {
    for (const auto& entry : as_dict()) visited.push_back(entry.key);
  } else if (is_string()) {
    check_item_count(text_.length());
    for (const Character& character : Characters(text_.view())) {
      visited.emplace_back(text_.slice(character.begin, character.end));
    }
  }
  return sequence(std::move(visited));
}

std::size_t Value::length() const {
  if (is(Kind::undefined)) return 0;
  if (is_string()) return text_.length();
  if (is(Kind::dict)) return as_dict().size();
  if (!has_items() || is(Kind::generator)) fail_expecting("something with a length");
  return items().size();
}

void Value::require_defined() const {
  if (is(Kind::undefined)) fail<ValueError>("'{}' {}", excerpt(text_.view()), complaint_);
}

void Value::fail_expecting(std::string_view expected) const {
  require_defined();
  fail<ValueError>("expected {}, but got {}", expected, type_name());
}

Value Object::call(Arguments& /*arguments*/) { fail<ValueError>("cannot call a {}", type_name()); }

std::optional<Value> Object::attribute(const Value& /*self*/, const Text& /*name*/) { return std::nullopt; }

}  // namespace treadle::jinja

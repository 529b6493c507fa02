#include "text/jinja/access.h"

#include <algorithm>

#include "base/fail.h"
#include "text/jinja/dict.h"
#include "text/jinja/methods.h"
#include "text/jinja/printing.h"

namespace treadle::jinja {
namespace {

std::optional<Value> find_attribute(const Value& value, const Text& name) {
  return value.is(Kind::object) ? value.as_object().attribute(value, name) : find_method(value, name);
}

std::optional<Value> find_item(const Value& value, const Value& key) {
  if (value.is(Kind::dict)) {
    const Value* found = is_hashable(key) ? value.as_dict().find(key) : nullptr;
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }
  if (!key.is_integer() || !(value.is_string() || value.is_indexed())) return std::nullopt;
  const auto length = static_cast<std::int64_t>(value.length());
  const std::int64_t index = key.as_integer() + (key.as_integer() < 0 ? length : 0);
  if (index < 0 || index >= length) return std::nullopt;
  if (value.is_indexed()) return value.items()[static_cast<std::size_t>(index)];
  const Text rest = value.as_text().slice(value.as_text().offset_of(static_cast<std::size_t>(index)));
  return value.with_text(rest.slice(0, rest.offset_of(1)));
}

Value missing(const Value& key) {
  const Text name = key.is_string() || key.is_number() ? to_text(key) : Text(key.type_name());
  return Value::undefined(name, "is not an attribute or an item of the value");
}

std::int64_t clamp_bound(const Value& bound, std::int64_t length, std::int64_t lowest) {
  const std::int64_t index = bound.as_integer();
  return std::clamp(index < 0 ? index + length : index, lowest, length + lowest);
}

/// The items from `start` towards `stop`, `step` apart.
Items pick(const Items& items, const Value& start, const Value& stop, std::int64_t step) {
  const auto length = static_cast<std::int64_t>(items.size());
  step = std::clamp(step, -length - 1, length + 1);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  std::int64_t index = step > 0 ? 0 : length - 1;
  std::int64_t end = step > 0 ? length : -1;
  if (!start.is(Kind::none)) index = clamp_bound(start, length, lowest);
  if (!stop.is(Kind::none)) end = clamp_bound(stop, length, lowest);
  Items picked;
  for (; step > 0 ? index < end : index > end; index += step) picked.push_back(items[static_cast<std::size_t>(index)]);
  return picked;
}

}  // namespace

Value get_attribute(const Value& value, const Text& name) {
  value.require_defined();
  if (auto found = find_attribute(value, name)) return *std::move(found);
  if (auto found = find_item(value, name)) return *std::move(found);
  return missing(name);
}

Value get_item(const Value& value, const Value& key) {
  value.require_defined();
  if (auto found = find_item(value, key)) return *std::move(found);
  if (auto found = key.is_string() ? find_attribute(value, key.as_text()) : std::nullopt) return *std::move(found);
  return missing(key);
}

Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  if (!value.is_string() && !value.is_indexed()) value.fail_expecting("a string or a list to slice");
  const std::int64_t stride = step.is(Kind::none) ? 1 : step.as_integer();
  if (stride == 0) fail<ValueError>("the step of a slice cannot be zero");
  if (value.is_indexed()) return Value::sequence(pick(value.items(), start, stop, stride), value.kind());

  const Text& text = value.as_text();
  if (stride == 1) {
    const std::size_t length = text.length();
    return value.with_text(
        text.slice(text.offset_of(slice_bound(start, length, 0)), text.offset_of(slice_bound(stop, length, length))));
  }
  Text result;
  for (const Value& character : pick(value.iterate().items(), start, stop, stride)) result.append(character.as_text());
  return value.with_text(result);
}

std::size_t slice_bound(const Value& bound, std::size_t length, std::size_t fallback) {
  if (bound.is(Kind::none)) return fallback;
  return static_cast<std::size_t>(clamp_bound(bound, static_cast<std::int64_t>(length), 0));
}

}  // namespace treadle::jinja

#include <algorithm>

#include "base/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/formatting.h"
#include "text/jinja/methods.h"
#include "text/jinja/strings.h"

namespace treadle::jinja {
namespace {

Value to_sequence(const Value& self, const Texts& parts, Kind kind = Kind::list) {
  Items items;
  for (const Text& part : parts) items.push_back(self.with_text(part));
  return Value::sequence(std::move(items), kind);
}

/// Markup escapes the plain strings that are put into it.
Text insertion(const Value& self, const Value& inserted) {
  return self.is(Kind::markup) && !inserted.is(Kind::markup) ? escape_html(inserted.as_text()) : inserted.as_text();
}

/// The part of a string that the optional `start` and `end` of a search select.
struct Window {
  Text text;
  /// The index of its first character in the whole string.
  std::size_t start = 0;
};

/// Nothing if the start lies after the end, where not even an empty string is found.
std::optional<Window> take_window(const Value& self, Arguments& arguments) {
  const Text& text = self.as_text();
  if (!arguments.has_positional()) return Window{.text = text};
  const std::size_t length = text.length();
  const Value given_start = arguments.take("start");
  const std::size_t start = slice_bound(given_start, length, 0);
  const std::size_t end = slice_bound(arguments.take("end", {}), length, length);
  if (start > end || (given_start.is_integer() && given_start.as_number() > length)) return std::nullopt;
  return Window{.text = text.slice(text.offset_of(start), text.offset_of(end)), .start = start};
}

template <Text (*Change)(const Text&)>
Value changed(const Value& self, Arguments& /*arguments*/) {
  return self.with_text(Change(self.as_text()));
}

template <bool (*Holds)(char32_t)>
Value consists_of(const Value& self, Arguments& /*arguments*/) {
  for (const Character& character : Characters(self.as_text().view())) {
    if (!Holds(character.code)) return Value::boolean(false);
  }
  return Value::boolean(self.is_true());
}

template <bool (*IsCase)(char32_t)>
Value is_in_case(const Value& self, Arguments& /*arguments*/) {
  return Value::boolean(has_only_case(self.as_text(), IsCase));
}

template <Side From>
Value stripped(const Value& self, Arguments& arguments) {
  return self.with_text(strip(self.as_text(), From, arguments.take_text_or_none("chars")));
}

template <Side From>
Value pieces(const Value& self, Arguments& arguments) {
  const std::optional<Text> separator = arguments.take_text_or_none("sep");
  return to_sequence(self, split(self.as_text(), separator, arguments.take_integer("maxsplit", -1), From));
}

Value lines(const Value& self, Arguments& arguments) {
  return to_sequence(self, split_lines(self.as_text(), arguments.take_flag("keepends")));
}

template <Side From>
Value partition(const Value& self, Arguments& arguments) {
  const Text separator = arguments.take("sep").as_text();
  const Text& text = self.as_text();
  const Texts parts = split(text, separator, 1, From);
  if (parts.size() == 1) {
    return to_sequence(self, From == Side::left ? Texts{text, {}, {}} : Texts{{}, {}, text}, Kind::tuple);
  }
  // The separator is cut from the string, and so keeps the origin that it has there.
  const Text found = text.slice(parts[0].size(), parts[0].size() + separator.size());
  return to_sequence(self, {parts[0], found, parts[1]}, Kind::tuple);
}

bool has_affix(const Text& text, const Text& affix, Side side) {
  Budget::spend_on_bytes(affix.size());
  return side == Side::left ? text.view().starts_with(affix.view()) : text.view().ends_with(affix.view());
}

template <Side At>
Value has_any_affix(const Value& self, Arguments& arguments) {
  const Value wanted = arguments.take("affix");
  const std::optional<Window> window = take_window(self, arguments);
  const auto matches = [&](const Value& affix) { return window && has_affix(window->text, affix.as_text(), At); };
  if (!wanted.is(Kind::tuple)) return Value::boolean(matches(wanted));
  return Value::boolean(std::any_of(wanted.items().begin(), wanted.items().end(), matches));
}

template <Side At>
Value without_affix(const Value& self, Arguments& arguments) {
  const Text affix = arguments.take("affix").as_text();
  const Text& text = self.as_text();
  if (!has_affix(text, affix, At)) return self;
  return self.with_text(At == Side::left ? text.slice(affix.size()) : text.slice(0, text.size() - affix.size()));
}

template <Side From>
Value find(const Value& self, Arguments& arguments) {
  const Text needle = arguments.take("sub").as_text();
  const std::optional<Window> window = take_window(self, arguments);
  if (!window) return Value::integer(-1);
  const Text& text = window->text;
  const std::size_t offset = From == Side::left ? text.find(needle.view()) : text.find_last(needle.view());
  return offset == Text::kAbsent ? Value::integer(-1) : Value::natural(window->start + text.slice(0, offset).length());
}

template <Side From>
Value index(const Value& self, Arguments& arguments) {
  Value position = find<From>(self, arguments);
  if (position.as_integer() < 0) fail<ValueError>("index() did not find the substring");
  return position;
}

Value count(const Value& self, Arguments& arguments) {
  const Text needle = arguments.take("sub").as_text();
  const std::optional<Window> window = take_window(self, arguments);
  if (!window) return Value::integer(0);
  return Value::natural(needle.empty() ? window->text.length() + 1 : split(window->text, needle).size() - 1);
}

Value replaced(const Value& self, Arguments& arguments) {
  const Text old_part = arguments.take("old").as_text();
  const Text new_part = insertion(self, arguments.take("new"));
  return self.with_text(replace(self.as_text(), old_part, new_part, arguments.take_integer("count", -1)));
}

Value joined(const Value& self, Arguments& arguments) {
  Texts parts;
  for (const Value list = arguments.take("iterable").iterate(); const Value& item : list.items()) {
    parts.push_back(insertion(self, item));
  }
  return self.with_text(join(parts, self.as_text()));
}

template <Side At>
Value padded(const Value& self, Arguments& arguments) {
  const std::int64_t width = arguments.take("width").as_integer();
  const Text fill = insertion(self, arguments.take("fillchar", Text(" ")));
  if (fill.length() != 1) fail<ValueError>("the fill must be one character");
  return self.with_text(pad(self.as_text(), width, At, fill));
}

Value zero_filled(const Value& self, Arguments& arguments) {
  const Text& text = self.as_text();
  const int sign = text.view().starts_with('-') || text.view().starts_with('+') ? 1 : 0;
  const std::int64_t width = std::max<std::int64_t>(arguments.take("width").as_integer(), 0) - sign;
  return self.with_text(text.slice(0, sign).append(pad(text.slice(sign), width, Side::left, Text("0"))));
}

constexpr Builtin kStringMethods[] = {
    {"capitalize", changed<capitalize>},
    {"center", padded<Side::both>},
    {"count", count},
    {"endswith", has_any_affix<Side::right>},
    {"find", find<Side::left>},
    {"format", format_with_braces},
    {"index", index<Side::left>},
    {"isalnum", consists_of<is_alphanumeric>},
    {"isalpha", consists_of<is_letter>},
    {"isdecimal", consists_of<is_decimal>},
    {"isdigit", consists_of<is_digit>},
    {"islower", is_in_case<is_lower>},
    {"isspace", consists_of<is_space>},
    {"isupper", is_in_case<is_upper>},
    {"join", joined},
    {"ljust", padded<Side::right>},
    {"lower", changed<to_lower>},
    {"lstrip", stripped<Side::left>},
    {"partition", partition<Side::left>},
    {"removeprefix", without_affix<Side::left>},
    {"removesuffix", without_affix<Side::right>},
    {"replace", replaced},
    {"rfind", find<Side::right>},
    {"rindex", index<Side::right>},
    {"rjust", padded<Side::left>},
    {"rpartition", partition<Side::right>},
    {"rsplit", pieces<Side::right>},
    {"rstrip", stripped<Side::right>},
    {"split", pieces<Side::left>},
    {"splitlines", lines},
    {"startswith", has_any_affix<Side::left>},
    {"strip", stripped<Side::both>},
    {"title", changed<to_title>},
    {"upper", changed<to_upper>},
    {"zfill", zero_filled},
};

}  // namespace

const Builtin* find_string_method(std::string_view name) { return find_builtin(kStringMethods, name); }

}  // namespace treadle::jinja

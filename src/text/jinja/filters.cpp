#include "text/jinja/filters.h"

#include <cmath>
#include <utility>

#include "base/fail.h"
#include "text/jinja/formatting.h"
#include "text/jinja/numbers.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace treadle::jinja {
namespace {

Value string(const Value& self, Arguments& /*arguments*/) { return self.with_text(to_text(self)); }

template <Text (*Change)(const Text&)>
Value changed(const Value& self, Arguments& /*arguments*/) {
  return self.with_text(Change(to_text(self)));
}

Value safe(const Value& self, Arguments& /*arguments*/) { return Value::markup(to_text(self)); }

Value force_escape(const Value& self, Arguments& /*arguments*/) { return Value::markup(escape_html(to_text(self))); }

Value escape(const Value& self, Arguments& arguments) {
  return self.is(Kind::markup) ? self : force_escape(self, arguments);
}

Value with_default(const Value& self, Arguments& arguments) {
  const Value fallback = arguments.take("default_value", Text());
  const bool replace_false = arguments.take_flag("boolean");
  return self.is(Kind::undefined) || (replace_false && !self.is_true()) ? fallback : self;
}

Value trim(const Value& self, Arguments& arguments) {
  return self.with_text(strip(to_text(self), Side::both, arguments.take_text_or_none("chars")));
}

Value center(const Value& self, Arguments& arguments) {
  return self.with_text(pad(to_text(self), arguments.take_integer("width", 80), Side::both, Text(" ")));
}

Value replaced(const Value& self, Arguments& arguments) {
  const Text old_part = to_text(arguments.take("old"));
  const Text new_part = to_text(arguments.take("new"));
  const Value count = arguments.take("count", {});
  return replace(to_text(self), old_part, new_part, count.is(Kind::none) ? -1 : count.as_integer());
}

/// Unlike the method, this starts words only after white space, hyphens and opening brackets.
Value title(const Value& self, Arguments& /*arguments*/) {
  const Text text = to_text(self);
  Text result;
  bool starts_word = true;
  for (const Character& character : Characters(text.view())) {
    result.append(change_case(text.view(), character, starts_word ? Case::upper : Case::lower),
                  text.origin_at(character.begin));
    starts_word = is_space(character.code) || std::u32string_view(U"-({[<").find(character.code) != Text::kAbsent;
  }
  return result;
}

Value count_words(const Value& self, Arguments& /*arguments*/) {
  std::int64_t words = 0;
  bool in_word = false;
  for (const Text text = to_text(self); const Character& character : Characters(text.view())) {
    const bool was_in_word = std::exchange(in_word, is_alphanumeric(character.code) || character.code == '_');
    if (in_word && !was_in_word) ++words;
  }
  return Value::integer(words);
}

/// An indent is given as itself or as a number of spaces.
Text as_indent(const Value& width) {
  return width.is_string() ? width.as_text() : repeat(Text(" "), width.as_integer());
}

Value indent(const Value& self, Arguments& arguments) {
  const Text margin = as_indent(arguments.take("width", Value::integer(4)));
  Text result = arguments.take_flag("first") ? margin : Text();
  const bool indent_blank = arguments.take_flag("blank");
  const Texts lines = split_lines(Text(self.as_text()).append("\n"));
  for (const Text& line : lines) {
    if (&line != lines.data()) result.append("\n").append(indent_blank || !line.empty() ? margin : Text());
    result.append(line);
  }
  return self.with_text(result);
}

Value truncated(const Value& self, Arguments& arguments) {
  const std::int64_t length = arguments.take_integer("length", 255);
  const bool cut_words = arguments.take_flag("killwords");
  const Value ending = arguments.take("end", Text("..."));
  const std::int64_t leeway = arguments.take_integer("leeway", 5);
  const auto ending_length = static_cast<std::int64_t>(ending.length());
  if (length < ending_length || leeway < 0) fail<ValueError>("truncate needs room for its ending");
  if (static_cast<std::int64_t>(self.length()) - leeway <= length) return self;
  const Text kept = self.as_text().slice(0, self.as_text().offset_of(static_cast<std::size_t>(length - ending_length)));
  return add(self.with_text(cut_words ? kept : kept.slice(0, kept.find_last(" "))), ending);
}

Value format(const Value& self, Arguments& arguments) {
  const Value operand = arguments.has_positional() ? Value::sequence(arguments.take_remaining_positional(), Kind::tuple)
                                                   : Value::dict(arguments.take_remaining_keywords());
  return format_with_percent(self.with_text(to_text(self)), operand);
}

/// The filter of transformers, which escapes no HTML and keeps the order of keys.
Value json(const Value& self, Arguments& arguments) {
  JsonStyle style{.ascii_only = arguments.take_flag("ensure_ascii")};
  const Value width = arguments.take("indent", {});
  if (!width.is(Kind::none) && !self.is_string()) style.indent = as_indent(width);
  style.item_separator = Text(style.indent ? "," : ", ");
  style.key_separator = Text(": ");
  if (const Value given = arguments.take("separators", {}); !given.is(Kind::none)) {
    const Value separators = given.iterate();
    if (separators.length() != 2) fail<ValueError>("tojson needs two separators");
    style.item_separator = separators.items()[0].as_text();
    style.key_separator = separators.items()[1].as_text();
  }
  style.sort_keys = arguments.take_flag("sort_keys");
  return to_json(self, style);
}

std::optional<double> read_real(const Value& value) {
  value.require_defined();
  if (value.is_string()) return parse_real(strip(value.as_text(), Side::both).view());
  return value.is_number() ? std::optional(value.as_real()) : std::nullopt;
}

Value to_real(const Value& self, Arguments& arguments) {
  const Value fallback = arguments.take("default", Value::real(0));
  const std::optional<double> number = read_real(self);
  return number ? Value::real(*number) : fallback;
}

Value to_integer(const Value& self, Arguments& arguments) {
  Value fallback = arguments.take("default", Value::integer(0));
  const std::int64_t base = arguments.take_integer("base", 10);
  if (self.is_integer()) return self.is(Kind::boolean) ? Value::integer(self.as_integer()) : self;
  if (self.is_string()) {
    if (const auto number = parse_integer(strip(self.as_text(), Side::both).view(), base))
      return Value::integer(*number);
  }
  const std::optional<double> number = read_real(self);
  if (!number || std::isnan(*number) || (self.is_string() && std::isinf(*number))) return fallback;
  return truncate(*number);
}

Value magnitude(const Value& self, Arguments& /*arguments*/) { return absolute(self); }

Value rounded(const Value& self, Arguments& arguments) {
  const std::int64_t digits = arguments.take_integer("precision", 0);
  const Text method = arguments.take("method", Text("common")).as_text();
  if (method.view() == "common") return round(self, digits);
  if (method.view() != "ceil" && method.view() != "floor") fail<ValueError>("round by common, ceil or floor");
  const Value scale = power(Value::integer(10), Value::integer(digits));
  const double scaled = multiply(self, scale).as_real();
  return divide(truncate(method.view() == "ceil" ? std::ceil(scaled) : std::floor(scaled)), scale);
}

constexpr Builtin kFilters[] = {
    {"abs", magnitude},
    {"capitalize", changed<capitalize>},
    {"center", center},
    {"d", with_default},
    {"default", with_default},
    {"e", escape},
    {"escape", escape},
    {"float", to_real},
    {"forceescape", force_escape},
    {"format", format},
    {"indent", indent},
    {"int", to_integer},
    {"lower", changed<to_lower>},
    {"replace", replaced},
    {"round", rounded},
    {"safe", safe},
    {"string", string},
    {"title", title},
    {"tojson", json},
    {"trim", trim},
    {"truncate", truncated},
    {"upper", changed<to_upper>},
    {"wordcount", count_words},
};

}  // namespace

const Builtin* find_filter(std::string_view name) {
  const Builtin* filter = find_builtin(kFilters, name);
  return filter != nullptr ? filter : find_sequence_filter(name);
}

}  // namespace treadle::jinja

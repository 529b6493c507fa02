#include "text/jinja/formatting.h"

#include <array>
#include <optional>
#include <string>
#include <utility>

#include "base/c_locale.h"
#include "base/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/format_style.h"
#include "text/jinja/numbers.h"
#include "text/jinja/printing.h"

namespace treadle::jinja {
namespace {

/// Reads a pattern from left to right.
class Cursor {
 public:
  explicit Cursor(Text text) : rest_(std::move(text)) {}

  bool done() const { return rest_.empty(); }
  const Text& rest() const { return rest_; }

  Text take(std::size_t bytes) {
    Budget::spend();
    Text taken = rest_.slice(0, bytes);
    rest_ = rest_.slice(taken.size());
    return taken;
  }

  /// Up to the first of `symbols`, or to the end.
  Text take_until(std::string_view symbols) {
    Text taken = take(rest_.view().find_first_of(symbols));
    Budget::spend(taken.size() / 4);
    return taken;
  }

  /// The next byte if it is one of `symbols`, and otherwise zero.
  char accept(std::string_view symbols) {
    return !done() && is_one_of(rest_.view().front(), symbols) ? take(1).view().front() : '\0';
  }

  void expect(char symbol) {
    if (accept({&symbol, 1}) == '\0') fail<ValueError>("a format string lacks a '{}'", symbol);
  }

  std::optional<std::int64_t> take_number() {
    const Text digits = take(rest_.view().find_first_not_of("0123456789"));
    const auto number = parse_integer(digits.view(), 10);
    if (number) check_string_size(static_cast<std::size_t>(*number));
    return number;
  }

 private:
  Text rest_;
};

const Text& plain_pattern(const Value& pattern) {
  if (pattern.is(Kind::markup)) fail<UnsupportedError>("a string marked safe cannot be used as a format");
  return pattern.as_text();
}

/// What follows a percent sign and its key: flags, width, precision and type.
FormatStyle read_percent_style(Cursor& cursor) {
  FormatStyle style{.align = '>'};
  bool zeros = false;
  while (const char flag = cursor.accept("-+ 0")) {
    if (flag == '-') style.align = '<';
    if (flag == '0') zeros = true;
    if (flag == '+' || (flag == ' ' && style.sign == '\0')) style.sign = flag;
  }
  style.width = cursor.take_number().value_or(0);
  if (cursor.accept(".") != '\0') style.precision = cursor.take_number().value_or(0);
  style.type = cursor.accept("srdixXofFeEgG");
  if (style.type == 'i') style.type = 'd';
  if (style.type == '\0' || (style.precision && is_one_of(style.type, "dxXo"))) {
    fail<UnsupportedError>("unknown conversion in a % format, before '{}'", excerpt(cursor.rest().view()));
  }
  if (zeros && style.align != '<' && !is_one_of(style.type, "sr")) {
    style.fill = Text("0");
    style.align = '=';
  }
  return style;
}

Text format_percent_field(const Value& value, const FormatStyle& style) {
  if (style.type == 's') return format_text(to_text(value), style);
  if (style.type == 'r') return format_text(to_repr(value), style);
  return format_number(style.type == 'd' && value.is(Kind::real) ? truncate(value.as_real()) : value, style);
}

/// What follows the colon of a field in braces.
FormatStyle read_brace_style(const Text& specification, bool for_number) {
  constexpr std::string_view alignments = "<>^=";
  Cursor cursor(specification);
  FormatStyle style;
  const std::size_t second = specification.offset_of(1);
  const bool has_fill = second < specification.size() && is_one_of(specification.view()[second], alignments);
  if (has_fill) style.fill = cursor.take(second);
  style.align = cursor.accept(alignments);
  style.sign = for_number ? cursor.accept("+- ") : '\0';
  if (!has_fill && cursor.accept("0") != '\0') {
    style.fill = Text("0");
    if (style.align == '\0' && for_number) style.align = '=';
  }
  style.width = cursor.take_number().value_or(0);
  style.grouping = for_number ? cursor.accept(",_") : '\0';
  if (cursor.accept(".") != '\0') style.precision = cursor.take_number();
  style.type = cursor.accept(for_number ? "dxXobfFeEgG%" : "s");
  if (!cursor.done()) fail<UnsupportedError>("unknown format '{}'", excerpt(specification.view()));
  return style;
}

class BraceFormatter {
 public:
  explicit BraceFormatter(Arguments& arguments)
      : positional_(arguments.take_remaining_positional()), keywords_(arguments.take_remaining_keywords()) {}

  Text format(const Text& pattern) {
    Cursor cursor(pattern);
    Text result;
    while (true) {
      result.append(cursor.take_until("{}"));
      if (cursor.done()) return result;
      const Text brace = cursor.take(1);
      if (cursor.accept(brace.view()) != '\0') {
        result.append(brace);
      } else if (brace.view() == "{") {
        result.append(format_field(cursor));
      } else {
        fail<ValueError>("a format string has a single '}}'");
      }
    }
  }

 private:
  static Value as_key(const Text& name) {
    const bool numeric = name.view().find_first_not_of("0123456789") == Text::kAbsent;
    const auto index = numeric ? parse_integer(name.view(), 10) : std::nullopt;
    return index ? Value::integer(*index) : name;
  }

  Value find_argument(const Text& name) {
    const Value key = name.empty() ? Value::natural(automatic_++) : as_key(name);
    numbered_ = numbered_ || (!name.empty() && key.is_integer());
    if (numbered_ && automatic_ > 0) fail<ValueError>("a format string mixes numbered and unnumbered fields");
    if (key.is_integer() && static_cast<std::size_t>(key.as_integer()) < positional_.size()) {
      return positional_[static_cast<std::size_t>(key.as_integer())];
    }
    if (const Value* found = keywords_.find(key)) return *found;
    fail<ValueError>("a format string needs the argument '{}'", excerpt(to_text(key).view()));
  }

  Value read_value(Cursor& cursor) {
    constexpr std::string_view ends_name = ".[!:}";
    Value value = find_argument(cursor.take_until(ends_name));
    while (const char accessor = cursor.accept(".[")) {
      if (accessor == '.') {
        value = get_attribute(value, cursor.take_until(ends_name));
      } else {
        value = get_item(value, as_key(cursor.take_until("]")));
        cursor.expect(']');
      }
    }
    if (cursor.accept("!") == '\0') return value;
    const char conversion = cursor.accept("rs");
    if (conversion == '\0') fail<UnsupportedError>("a format field can be converted only with !r or !s");
    return conversion == 'r' ? to_repr(value) : to_text(value);
  }

  Text format_field(Cursor& cursor) {
    const Value value = read_value(cursor);
    const Text specification = cursor.accept(":") != '\0' ? cursor.take_until("}") : Text();
    cursor.expect('}');
    if (specification.empty()) return to_text(value);
    const FormatStyle style = read_brace_style(specification, value.is_number());
    return value.is_number() ? format_number(value, style) : format_text(value.as_text(), style);
  }

  Items positional_;
  Dict keywords_;
  std::size_t automatic_ = 0;
  bool numbered_ = false;
};

}  // namespace

Value format_with_percent(const Value& pattern, const Value& operand) {
  Cursor cursor(plain_pattern(pattern));
  Arguments operands(operand.is(Kind::tuple) ? operand.items() : Items{operand});
  Text result = cursor.take_until("%");
  for (; !cursor.done(); result.append(cursor.take_until("%"))) {
    const Text percent = cursor.take(1);
    if (cursor.accept("%") != '\0') {
      result.append(percent);
    } else if (cursor.accept("(") != '\0') {
      const Text key = cursor.take_until(")");
      cursor.expect(')');
      const Value* value = operand.as_dict().find(key);
      if (value == nullptr) fail<ValueError>("a % format needs the key '{}'", excerpt(key.view()));
      result.append(format_percent_field(*value, read_percent_style(cursor)));
    } else {
      if (!operands.has_positional()) fail<ValueError>("a % format has more fields than values");
      result.append(format_percent_field(operands.take("value"), read_percent_style(cursor)));
    }
  }
  // Python takes whatever has items, but for tuples and strings, as a source of named values that need not be used.
  const bool may_go_unused = operand.is(Kind::dict) || operand.is(Kind::list) || operand.is(Kind::undefined);
  if (operands.has_positional() && !may_go_unused) fail<ValueError>("a % format has more values than fields");
  return result;
}

Value format_with_braces(const Value& pattern, Arguments& arguments) {
  return BraceFormatter(arguments).format(plain_pattern(pattern));
}

Text format_time(const Text& pattern, const std::tm& time) {
  Cursor cursor(pattern);
  Text result = cursor.take_until("%");
  for (; !cursor.done(); result.append(cursor.take_until("%"))) {
    const Origin origin = cursor.take(1).origin_at(0);
    std::string directive = "%";
    if (const char flag = cursor.accept("-_0^")) directive += flag;
    const char field = cursor.accept("aAbBcCdDeFgGhHIjklmMnpPrRStTuUVwWxXyYzZ%");
    if (field == '\0') fail<UnsupportedError>("unknown field in the time format '{}'", excerpt(pattern.view()));
    if (field == 'z' || field == 'Z') continue;
    directive += field;
    std::array<char, 64> printed{};
    Budget::spend(printed.size());
    const std::size_t size = strftime_l(printed.data(), printed.size(), directive.c_str(), &time, c_locale());
    result.append({printed.data(), size}, origin);
  }
  return result;
}

}  // namespace treadle::jinja

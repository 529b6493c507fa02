#include "text/jinja/printing.h"

#include <cmath>

#include "base/fail.h"
#include "text/jinja/dict.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace treadle::jinja {
namespace {

/// fmt and Python agree on the shortest digits and on when to use an exponent.
std::string print_number(const Value& number) {
  if (number.is(Kind::large_integer)) return fmt::format("{}", static_cast<std::uint64_t>(number.as_number()));
  if (number.is_integer()) return fmt::format("{}", number.as_integer());
  if (std::isnan(number.as_real())) return "nan";
  const std::string digits = fmt::format("{}", number.as_real());
  return digits.find_first_not_of("-0123456789") == std::string::npos ? digits + ".0" : digits;
}

/// The escapes that Python and JSON share.
std::string short_escape(char32_t code) {
  if (code == '\\') return "\\\\";
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  return code == '\t' ? "\\t" : "";
}

std::string python_escape(char32_t code) {
  const std::string escaped = short_escape(code);
  return escaped.empty() && !is_printable(code) ? hex_escape(code) : escaped;
}

std::string python_escape_in_single_quotes(char32_t code) { return code == '\'' ? "\\'" : python_escape(code); }

std::string utf16_escape(char32_t code) {
  if (code <= 0xFFFF) return fmt::format("\\u{:04x}", static_cast<std::uint32_t>(code));
  return utf16_escape(0xD800 + ((code - 0x10000) >> 10)) + utf16_escape(0xDC00 + (code & 0x3FF));
}

std::string json_escape(char32_t code) {
  if (code == '"') return "\\\"";
  if (code == '\b') return "\\b";
  if (code == '\f') return "\\f";
  const std::string escaped = short_escape(code);
  return escaped.empty() && code < ' ' ? utf16_escape(code) : escaped;
}

std::string ascii_json_escape(char32_t code) { return code > '~' ? utf16_escape(code) : json_escape(code); }

void write_quoted(Text& out, const Text& text) {
  const bool double_quotes = text.find("'") != Text::kAbsent && text.find("\"") == Text::kAbsent;
  const std::string_view quote = double_quotes ? "\"" : "'";
  out.append(quote);
  out.append(escape_characters(text, double_quotes ? python_escape : python_escape_in_single_quotes)).append(quote);
}

void write_repr(Text& out, const Value& value);

void write_items(Text& out, std::string_view open, const Items& items, std::string_view close) {
  out.append(open);
  for (const Value& item : items) {
    if (&item != items.data()) out.append(", ");
    write_repr(out, item);
  }
  out.append(close);
}

void write_entries(Text& out, const Dict& dict) {
  out.append("{");
  std::string_view separator;
  for (const auto& [key, value] : dict) {
    write_repr(out.append(separator), key);
    write_repr(out.append(": "), value);
    separator = ", ";
  }
  out.append("}");
}

void write_repr(Text& out, const Value& value) {
  switch (value.kind()) {
    case Kind::undefined:
      out.append("Undefined");
      break;
    case Kind::none:
      out.append("None");
      break;
    case Kind::boolean:
      out.append(value.is_true() ? "True" : "False");
      break;
    case Kind::integer:
    case Kind::large_integer:
    case Kind::real:
      out.append(print_number(value));
      break;
    case Kind::string:
      write_quoted(out, value.as_text());
      break;
    case Kind::markup:
      write_quoted(out.append("Markup("), value.as_text());
      out.append(")");
      break;
    case Kind::list:
      write_items(out, "[", value.items(), "]");
      break;
    case Kind::tuple:
      write_items(out, "(", value.items(), value.length() == 1 ? ",)" : ")");
      break;
    case Kind::dict_keys:
    case Kind::dict_values:
    case Kind::dict_items:
      write_items(out.append(value.type_name()), "([", value.items(), "])");
      break;
    case Kind::dict:
      write_entries(out, value.as_dict());
      break;
    case Kind::range:
    case Kind::generator:
    case Kind::object:
      fail<UnsupportedError>("cannot print a {}", value.type_name());
  }
}

class JsonWriter {
 public:
  JsonWriter(Text& out, const JsonStyle& style) : out_(out), style_(style) {}

  void write(const Value& value) {
    if (value.is_string()) {
      const auto escape = style_.ascii_only ? ascii_json_escape : json_escape;
      out_.append("\"").append(escape_characters(value.as_text(), escape)).append("\"");
    } else if (value.is(Kind::list) || value.is(Kind::tuple)) {
      write_list(value.items());
    } else if (value.is(Kind::dict)) {
      write_dict(value.as_dict());
    } else {
      out_.append(print_scalar(value));
    }
  }

 private:
  static std::string print_scalar(const Value& value) {
    if (value.is(Kind::none)) return "null";
    if (value.is(Kind::boolean)) return value.is_true() ? "true" : "false";
    if (!value.is_number()) value.fail_expecting("a value that JSON can hold");
    if (std::isnan(value.as_real())) return "NaN";
    if (std::isinf(value.as_real())) return value.as_real() < 0 ? "-Infinity" : "Infinity";
    return print_number(value);
  }

  void write_list(const Items& items) {
    write_each("[", items.size(), "]", [&](std::size_t index) { write(items[index]); });
  }

  void write_dict(const Dict& dict) {
    MeteredVector<std::size_t> order;
    if (style_.sort_keys) {
      Items keys;
      for (const auto& entry : dict) keys.push_back(entry.key);
      order = sorted_order(keys);
    }
    write_each("{", dict.size(), "}", [&](std::size_t index) {
      const auto& [key, value] = dict.begin()[static_cast<std::ptrdiff_t>(style_.sort_keys ? order[index] : index)];
      write(key.is_string() ? key : Text(print_scalar(key)));
      out_.append(style_.key_separator);
      write(value);
    });
  }

  template <class WriteItem>
  void write_each(std::string_view open, std::size_t count, std::string_view close, const WriteItem& write_item) {
    out_.append(open);
    ++depth_;
    for (std::size_t index = 0; index < count; ++index) {
      if (index > 0) out_.append(style_.item_separator);
      start_line();
      write_item(index);
    }
    --depth_;
    if (count > 0) start_line();
    out_.append(close);
  }

  void start_line() {
    if (style_.indent) out_.append("\n").append(repeat(*style_.indent, depth_));
  }

  Text& out_;
  const JsonStyle& style_;
  int depth_ = 0;
};

}  // namespace

Text to_text(const Value& value) {
  if (value.is_string()) return value.as_text();
  return value.is(Kind::undefined) ? Text() : to_repr(value);
}

Text to_repr(const Value& value) {
  Text out;
  write_repr(out, value);
  return out;
}

Text to_json(const Value& value, const JsonStyle& style) {
  Text out;
  JsonWriter(out, style).write(value);
  return out;
}

}  // namespace treadle::jinja

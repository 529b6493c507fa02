#include "text/jinja/format_style.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/fail.h"
#include "text/jinja/numbers.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace treadle::jinja {
namespace {

Text align(const Text& text, const FormatStyle& style, char default_align) {
  const char alignment = style.align != '\0' ? style.align : default_align;
  if (alignment != '^') return pad(text, style.width, alignment == '<' ? Side::right : Side::left, style.fill);
  const std::int64_t left = (style.width - static_cast<std::int64_t>(text.length())) / 2;
  return pad(repeat(style.fill, left).append(text), style.width, Side::right, style.fill);
}

std::string print_magnitude(const Value& number, const FormatStyle& style) {
  if (is_one_of(style.type, "dxXob")) {
    if (!number.is_integer()) number.fail_expecting("an integer");
    const auto magnitude = static_cast<std::uint64_t>(std::fabs(number.as_number()));
    return fmt::format(fmt::runtime(std::string("{:") + style.type + "}"), magnitude);
  }
  const double magnitude = std::fabs(number.as_real());
  const std::int64_t precision = style.precision.value_or(6);
  if (style.type == '\0' && !style.precision) return std::string(to_text(absolute(number)).view());
  if (!is_one_of(style.type, "fFeEgG%") || precision > 100) {
    fail<UnsupportedError>("a number's format needs a type among dxXobfFeEgG% and a precision of at most 100");
  }
  Budget::spend(static_cast<std::size_t>(precision) + 16);
  if (style.type == '%') return fmt::format("{:.{}f}%", magnitude * 100, precision);
  return fmt::format(fmt::runtime(std::string("{:.{}") + style.type + "}"), magnitude, precision);
}

}  // namespace

Text format_text(const Text& text, const FormatStyle& style) {
  return align(style.precision ? text.slice(0, text.offset_of(static_cast<std::size_t>(*style.precision))) : text,
               style, '<');
}

Text format_number(const Value& number, FormatStyle style) {
  std::string digits = print_magnitude(number, style);
  if (style.grouping != '\0') {
    if (style.align == '=' || is_one_of(style.type, "xXob")) {
      fail<UnsupportedError>("digits can be grouped only in decimal numbers without leading zeros");
    }
    std::size_t end = std::min(digits.find_first_not_of("0123456789"), digits.size());
    for (; end > 3; end -= 3) digits.insert(end - 3, 1, style.grouping);
  }
  Text sign;
  if (std::signbit(number.as_real())) {
    sign.append("-");
  } else if (is_one_of(style.sign, "+ ")) {
    sign.append({&style.sign, 1});
  }
  if (style.align != '=') return align(sign.append(digits), style, '>');
  style.width -= static_cast<std::int64_t>(sign.size());
  return sign.append(align(Text(digits), style, '>'));
}

}  // namespace treadle::jinja

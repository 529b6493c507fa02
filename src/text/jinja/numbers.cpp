#include "text/jinja/numbers.h"

#include <charconv>
#include <cmath>
#include <string>

#include "base/fail.h"
#include "text/jinja/unicode.h"

namespace treadle::jinja {
namespace {

/// The text without its plus sign and the underscores between digits, or nothing if it has them in other places.
std::optional<std::string> without_decoration(std::string_view text, bool (*is_numeral)(char32_t)) {
  Budget::spend(text.size());
  if (text.starts_with("+-")) return std::nullopt;
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto numeral_at = [&](std::size_t index) {
    return index < text.size() && is_numeral(static_cast<unsigned char>(text[index]));
  };
  std::string plain;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text[index] != '_') {
      plain += text[index];
    } else if (!numeral_at(index - 1) || !numeral_at(index + 1)) {
      return std::nullopt;
    }
  }
  return plain;
}

int base_of_prefix(std::string_view digits) {
  if (digits.starts_with("0x") || digits.starts_with("0X")) return 16;
  if (digits.starts_with("0o") || digits.starts_with("0O")) return 8;
  return digits.starts_with("0b") || digits.starts_with("0B") ? 2 : 10;
}

}  // namespace

std::optional<std::int64_t> parse_integer(std::string_view text, std::int64_t base) {
  std::optional<std::string> digits = without_decoration(text, is_alphanumeric);
  if (!digits || base < 0 || base == 1 || base > 36) return std::nullopt;
  const std::size_t sign = digits->starts_with('-') ? 1 : 0;
  const int prefixed = base_of_prefix(std::string_view(*digits).substr(sign));
  if (base == 0) base = prefixed;
  if (base == prefixed && base != 10) digits->erase(sign, 2);

  std::int64_t value = 0;
  const char* end = digits->data() + digits->size();
  const auto [stop, error] = std::from_chars(digits->data(), end, value, static_cast<int>(base));
  if (stop != end || error == std::errc::invalid_argument) return std::nullopt;
  if (error == std::errc::result_out_of_range) fail<LimitError>("an integer needs more than 64 bits");
  return value;
}

std::optional<double> parse_real(std::string_view text) {
  const std::optional<std::string> digits = without_decoration(text, is_decimal);
  if (!digits || digits->ends_with(')')) return std::nullopt;  // C++ also reads "nan(1)".
  double value = 0;
  const char* end = digits->data() + digits->size();
  const auto [stop, error] = std::from_chars(digits->data(), end, value);
  if (stop != end || error == std::errc::invalid_argument) return std::nullopt;
  if (error == std::errc::result_out_of_range) fail<LimitError>("{} does not fit a float", excerpt(text));
  return value;
}

Value truncate(double number) {
  if (!std::isfinite(number)) fail<ValueError>("cannot make an integer of {}", number);
  if (std::fabs(number) >= 0x1p63) fail<LimitError>("an integer needs more than 64 bits");
  return Value::integer(static_cast<std::int64_t>(number));
}

Value absolute(const Value& number) {
  if (!number.is_integer()) return Value::real(std::fabs(number.as_real()));
  return Value::natural(static_cast<std::uint64_t>(std::fabs(number.as_number())));
}

Value round(const Value& number, std::int64_t digits) {
  if (digits < 0 || digits > 100) fail<UnsupportedError>("can round only to between 0 and 100 places");
  if (number.is_integer()) return Value::integer(number.as_integer());
  // Printing rounds the exact binary value, which scaling by a power of ten would not.
  return Value::real(parse_real(fmt::format("{:.{}f}", number.as_real(), digits)).value_or(number.as_real()));
}

}  // namespace treadle::jinja

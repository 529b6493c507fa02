#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <numeric>

#include "base/fail.h"
#include "base/sizes.h"
#include "text/jinja/dict.h"
#include "text/jinja/formatting.h"
#include "text/jinja/strings.h"

namespace treadle::jinja {
namespace {

[[noreturn]] void fail_operands(std::string_view symbol, const Value& left, const Value& right) {
  left.require_defined();
  right.require_defined();
  fail<ValueError>("cannot apply '{}' to {} and {}", symbol, left.type_name(), right.type_name());
}

/// Requires two numbers, and tells whether both are integers.
bool are_integers(std::string_view symbol, const Value& left, const Value& right) {
  if (!left.is_number() || !right.is_number()) fail_operands(symbol, left, right);
  return left.is_integer() && right.is_integer();
}

Value checked(std::optional<std::int64_t> result) {
  if (!result) fail<LimitError>("an integer needs more than 64 bits");
  return Value::integer(*result);
}

bool is_list_or_tuple(const Value& value) { return value.is(Kind::list) || value.is(Kind::tuple); }

Text as_markup(const Value& value) { return value.is(Kind::markup) ? value.as_text() : escape_html(value.as_text()); }

Value repeat_sequence(const Value& sequence, std::int64_t count) {
  if (sequence.is_string()) return sequence.with_text(repeat(sequence.as_text(), count));
  const Items& once = sequence.items();
  const auto times = static_cast<std::size_t>(once.empty() ? 0 : std::max<std::int64_t>(count, 0));
  check_item_count(times);
  check_item_count(times * once.size());
  Items items;
  items.reserve(times * once.size());
  for (std::size_t index = 0; index < times * once.size(); ++index) items.push_back(once[index % once.size()]);
  return Value::sequence(std::move(items), sequence.kind());
}

void require_divisor(const Value& divisor) {
  if (divisor.as_number() == 0) fail<ValueError>("division by zero");
}

/// The quotient rounds down, so the remainder has the sign of the divisor.
Value remainder(std::string_view symbol, const Value& left, const Value& right) {
  const bool integers = are_integers(symbol, left, right);
  require_divisor(right);
  if (integers) {
    const std::int64_t divisor = right.as_integer();
    const std::int64_t rest = divisor == -1 ? 0 : left.as_integer() % divisor;
    return Value::integer(rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest);
  }
  const double divisor = right.as_real();
  const double rest = std::fmod(left.as_real(), divisor);
  if (rest == 0) return Value::real(std::copysign(0.0, divisor));
  return Value::real((rest < 0) != (divisor < 0) ? rest + divisor : rest);
}

std::partial_ordering compare(std::string_view symbol, const Value& left, const Value& right) {
  Budget::spend();
  if (left.is_number() && right.is_number()) return left.as_number() <=> right.as_number();
  if (left.is_string() && right.is_string()) {
    Budget::spend_on_bytes(std::min(left.as_text().size(), right.as_text().size()));
    return left.as_text().view() <=> right.as_text().view();  // UTF-8 sorts as its code points do.
  }
  if (!is_list_or_tuple(left) || left.kind() != right.kind()) fail_operands(symbol, left, right);
  const Items& first = left.items();
  const Items& second = right.items();
  const auto [a, b] = std::mismatch(first.begin(), first.end(), second.begin(), second.end(), equal);
  return a == first.end() || b == second.end() ? first.size() <=> second.size() : compare(symbol, *a, *b);
}

bool equal_dicts(const Dict& left, const Dict& right) {
  return left.size() == right.size() && std::all_of(left.begin(), left.end(), [&](const Dict::Entry& entry) {
           const Value* other = right.find(entry.key);
           return other != nullptr && equal(entry.value, *other);
         });
}

}  // namespace

Value add(const Value& left, const Value& right) {
  if (left.is(Kind::string) && right.is(Kind::string)) return Text(left.as_text()).append(right.as_text());
  if (left.is_string() && right.is_string()) return Value::markup(as_markup(left).append(as_markup(right)));
  if (is_list_or_tuple(left) && left.kind() == right.kind()) {
    Items items;
    items.reserve(left.items().size() + right.items().size());
    for (const Value& item : left.items()) items.push_back(item);
    for (const Value& item : right.items()) items.push_back(item);
    return Value::sequence(std::move(items), left.kind());
  }
  if (are_integers("+", left, right)) return checked(checked_add(left.as_integer(), right.as_integer()));
  return Value::real(left.as_real() + right.as_real());
}

Value subtract(const Value& left, const Value& right) {
  if (are_integers("-", left, right)) return add(left, negate(right));
  return Value::real(left.as_real() - right.as_real());
}

Value multiply(const Value& left, const Value& right) {
  const auto repeats = [](const Value& value) { return value.is_string() || is_list_or_tuple(value); };
  if (repeats(left) && right.is_integer()) return repeat_sequence(left, right.as_integer());
  if (repeats(right) && left.is_integer()) return repeat_sequence(right, left.as_integer());
  if (are_integers("*", left, right)) return checked(checked_multiply(left.as_integer(), right.as_integer()));
  return Value::real(left.as_real() * right.as_real());
}

Value divide(const Value& left, const Value& right) {
  are_integers("/", left, right);
  require_divisor(right);
  return Value::real(left.as_real() / right.as_real());
}

Value floor_divide(const Value& left, const Value& right) {
  const Value rest = remainder("//", left, right);
  if (rest.is(Kind::real)) {
    const double quotient = std::round((left.as_real() - rest.as_real()) / right.as_real());
    return Value::real(std::copysign(quotient, left.as_real() / right.as_real()));
  }
  if (right.as_integer() == -1) return negate(left);
  const bool rounded_up = rest.as_integer() != left.as_integer() % right.as_integer();
  return Value::integer((left.as_integer() / right.as_integer()) - (rounded_up ? 1 : 0));
}

Value modulo(const Value& left, const Value& right) {
  return left.is_string() ? format_with_percent(left, right) : remainder("%", left, right);
}

Value power(const Value& left, const Value& right) {
  if (are_integers("**", left, right) && right.as_integer() >= 0) {
    Value result = Value::integer(1);
    Value square = left;
    for (std::int64_t exponent = right.as_integer(); exponent > 0; exponent /= 2) {
      if (exponent % 2 == 1) result = multiply(result, square);
      if (exponent > 1) square = multiply(square, square);
    }
    return result;
  }
  const double result = std::pow(left.as_real(), right.as_real());
  if (!std::isfinite(result) && std::isfinite(left.as_real()) && std::isfinite(right.as_real())) {
    fail<ValueError>("{} ** {} is not a finite real number", left.as_real(), right.as_real());
  }
  return Value::real(result);
}

Value negate(const Value& operand) {
  return operand.is_integer() ? checked(checked_multiply(operand.as_integer(), -1)) : Value::real(-operand.as_real());
}

bool equal(const Value& left, const Value& right) {
  Budget::spend();
  if (left.is_number() && right.is_number()) return left.as_number() == right.as_number();
  if (left.is_string() && right.is_string()) {
    return left.as_text().size() == right.as_text().size() && std::is_eq(compare("==", left, right));
  }
  if (left.kind() != right.kind()) return false;
  if (left.is(Kind::undefined) || left.is_same_as(right)) return true;
  if (left.is(Kind::dict)) return equal_dicts(left.as_dict(), right.as_dict());
  if (left.is(Kind::dict_keys) || left.is(Kind::dict_items)) {
    return left.length() == right.length() &&
           std::all_of(left.items().begin(), left.items().end(), [&](const Value& item) { return is_in(item, right); });
  }
  return left.is_indexed() &&
         std::equal(left.items().begin(), left.items().end(), right.items().begin(), right.items().end(), equal);
}

bool not_equal(const Value& left, const Value& right) { return !equal(left, right); }
bool less(const Value& left, const Value& right) { return std::is_lt(compare("<", left, right)); }
bool less_or_equal(const Value& left, const Value& right) { return std::is_lteq(compare("<=", left, right)); }
bool greater(const Value& left, const Value& right) { return std::is_gt(compare(">", left, right)); }
bool greater_or_equal(const Value& left, const Value& right) { return std::is_gteq(compare(">=", left, right)); }

bool is_in(const Value& item, const Value& container) {
  if (container.is_string()) return container.as_text().find(item.as_text().view()) != Text::kAbsent;
  if (container.is(Kind::dict)) return container.as_dict().find(item) != nullptr;
  // A generator is read only as far as the match.
  for (Value batch = container.iterate(1); batch.is_true(); batch = container.iterate(1)) {
    for (const Value& candidate : batch.items()) {
      if (equal(item, candidate)) return true;
    }
    if (!container.is(Kind::generator)) break;
  }
  return false;
}

bool is_not_in(const Value& item, const Value& container) { return !is_in(item, container); }

MeteredVector<std::size_t> sorted_order(const Items& keys, bool descending) {
  MeteredVector<std::size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  const auto precedes = [&](std::size_t a, std::size_t b) {
    const std::partial_ordering keys_order = compare("<", keys[a], keys[b]);
    return std::is_eq(keys_order) ? a < b : std::is_lt(keys_order) != descending;
  };
  // A heap stays within its bounds even when NaNs make the order inconsistent, which std::sort does not promise.
  std::make_heap(order.begin(), order.end(), precedes);
  std::sort_heap(order.begin(), order.end(), precedes);
  return order;
}

}  // namespace treadle::jinja

#include "text/jinja/tests.h"

#include "text/jinja/filters.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace treadle::jinja {
namespace {

template <bool (*Holds)(const Value&)>
Value property(const Value& self, Arguments& /*arguments*/) {
  return Value::boolean(Holds(self));
}

template <bool (*Holds)(const Value&, const Value&)>
Value relation(const Value& self, Arguments& arguments) {
  return Value::boolean(Holds(self, arguments.take("other")));
}

template <Kind... Kinds>
bool is_kind(const Value& value) {
  return (value.is(Kinds) || ...);
}

template <bool Truth>
bool is_constant(const Value& value) {
  return value.is(Kind::boolean) && value.is_true() == Truth;
}

template <int Remainder>
bool has_parity(const Value& value) {
  return equal(modulo(value, Value::integer(2)), Value::integer(Remainder));
}

template <bool (*IsCase)(char32_t)>
bool is_in_case(const Value& value) {
  return has_only_case(to_text(value), IsCase);
}

template <const Builtin* (*Find)(std::string_view)>
bool names_builtin(const Value& value) {
  return value.is_string() && Find(value.as_text().view()) != nullptr;
}

bool is_defined(const Value& value) { return !value.is(Kind::undefined); }
bool is_number(const Value& value) { return value.is_number(); }
bool is_iterable(const Value& value) { return value.is_iterable(); }

/// Anything with a length and items, as dicts and undefined values also have.
bool is_sequence(const Value& value) {
  return value.is_string() || value.is_indexed() || is_kind<Kind::dict, Kind::undefined>(value);
}

bool is_callable(const Value& value) {
  return value.is(Kind::object) ? value.as_object().is_callable() : value.is(Kind::undefined);
}

bool is_divisible(const Value& value, const Value& divisor) { return equal(modulo(value, divisor), Value::integer(0)); }
bool is_same(const Value& value, const Value& other) { return value.is_same_as(other); }

constexpr Builtin kTests[] = {
    {"!=", relation<not_equal>},
    {"<", relation<less>},
    {"<=", relation<less_or_equal>},
    {"==", relation<equal>},
    {">", relation<greater>},
    {">=", relation<greater_or_equal>},
    {"boolean", property<is_kind<Kind::boolean>>},
    {"callable", property<is_callable>},
    {"defined", property<is_defined>},
    {"divisibleby", relation<is_divisible>},
    {"eq", relation<equal>},
    {"equalto", relation<equal>},
    {"escaped", property<is_kind<Kind::markup>>},
    {"even", property<has_parity<0>>},
    {"false", property<is_constant<false>>},
    {"filter", property<names_builtin<find_filter>>},
    {"float", property<is_kind<Kind::real>>},
    {"ge", relation<greater_or_equal>},
    {"greaterthan", relation<greater>},
    {"gt", relation<greater>},
    {"in", relation<is_in>},
    {"integer", property<is_kind<Kind::integer, Kind::large_integer>>},
    {"iterable", property<is_iterable>},
    {"le", relation<less_or_equal>},
    {"lessthan", relation<less>},
    {"lower", property<is_in_case<is_lower>>},
    {"lt", relation<less>},
    {"mapping", property<is_kind<Kind::dict>>},
    {"ne", relation<not_equal>},
    {"none", property<is_kind<Kind::none>>},
    {"number", property<is_number>},
    {"odd", property<has_parity<1>>},
    {"sameas", relation<is_same>},
    {"sequence", property<is_sequence>},
    {"string", property<is_kind<Kind::string, Kind::markup>>},
    {"test", property<names_builtin<find_test>>},
    {"true", property<is_constant<true>>},
    {"undefined", property<is_kind<Kind::undefined>>},
    {"upper", property<is_in_case<is_upper>>},
};

}  // namespace

const Builtin* find_test(std::string_view name) { return find_builtin(kTests, name); }

}  // namespace treadle::jinja

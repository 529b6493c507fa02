#pragma once

// A cache key is derived from every field of a value, so nothing that matters can be left out of it.

#include <cstddef>
#include <string>
#include <tuple>
#include <type_traits>

namespace treadle {
namespace detail {

struct AnyField {
  template <class Field>
  operator Field() const;  // NOLINT(*-explicit-constructor)
};

template <class Aggregate, class... Fields>
constexpr std::size_t field_count() {
  if constexpr (requires { Aggregate{Fields{}..., AnyField{}}; }) {
    return field_count<Aggregate, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

template <class Aggregate>
auto fields_of([[maybe_unused]] const Aggregate& value) {
  constexpr std::size_t kCount = field_count<Aggregate>();
  if constexpr (kCount == 0) {
    static_assert(std::is_empty_v<Aggregate>, "this type is not a plain struct, so it needs its own append_key()");
    return std::tie();
  } else if constexpr (kCount == 1) {
    const auto& [a] = value;
    return std::tie(a);
  } else if constexpr (kCount == 2) {
    const auto& [a, b] = value;
    return std::tie(a, b);
  } else if constexpr (kCount == 3) {
    const auto& [a, b, c] = value;
    return std::tie(a, b, c);
  } else if constexpr (kCount == 4) {
    const auto& [a, b, c, d] = value;
    return std::tie(a, b, c, d);
  } else if constexpr (kCount == 5) {
    const auto& [a, b, c, d, e] = value;
    return std::tie(a, b, c, d, e);
  } else if constexpr (kCount == 6) {
    const auto& [a, b, c, d, e, f] = value;
    return std::tie(a, b, c, d, e, f);
  } else {
    static_assert(kCount == 7, "group the attributes into nested structs of at most seven fields");
    const auto& [a, b, c, d, e, f, g] = value;
    return std::tie(a, b, c, d, e, f, g);
  }
}

}  // namespace detail

/// Appends a number, an enumerator, a range, a plain struct of those, or a class that has its own append_key().
/// Two values of one type append the same bytes only if they are equal.
template <class Value>
void append_key(std::string& key, const Value& value) {
  if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
    key.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (requires { value.append_key(key); }) {
    value.append_key(key);
  } else if constexpr (requires { value.end() - value.begin(); }) {
    append_key(key, value.end() - value.begin());
    for (const auto& element : value) append_key(key, element);
  } else {
    std::apply([&](const auto&... fields) { (append_key(key, fields), ...); }, detail::fields_of(value));
  }
}

}  // namespace treadle

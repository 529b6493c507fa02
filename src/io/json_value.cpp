#include <nlohmann/json.hpp>

#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "base/fail.h"
#include "base/files.h"
#include "io/json.h"

namespace treadle {

struct JsonValue::Document {
  Json root;
  std::string source;
};

JsonValue::JsonValue(Json document, std::string source)
    : document_(new Document{std::move(document), std::move(source)}), value_(&document_->root) {}

JsonValue JsonValue::parse(std::string_view text, std::string source) {
  Json document = parse_json(text, source);
  return {std::move(document), std::move(source)};
}

JsonValue JsonValue::read(const std::filesystem::path& path) { return {read_json(path), display_name(path)}; }

bool JsonValue::is_null() const { return value_->is_null(); }
bool JsonValue::is_bool() const { return value_->is_boolean(); }
bool JsonValue::is_number() const { return value_->is_number(); }
bool JsonValue::is_string() const { return value_->is_string(); }
bool JsonValue::is_array() const { return value_->is_array(); }
bool JsonValue::is_object() const { return value_->is_object(); }

template <class T>
T JsonValue::as() const {
  if constexpr (std::is_same_v<T, bool>) {
    if (!is_bool()) fail_expecting("true or false");
    return value_->get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (value_->is_number_unsigned()) {
      if (std::in_range<T>(value_->get<std::uint64_t>())) return value_->get<T>();
    } else if (value_->is_number_integer()) {
      if (std::in_range<T>(value_->get<std::int64_t>())) return value_->get<T>();
    } else {
      const double number = is_number() ? value_->get<double>() : 0.5;
      if (std::trunc(number) != number) fail_expecting("an integer");
      if (std::abs(number) < -static_cast<double>(Limits::min())) return static_cast<T>(number);
    }
    fail_expecting(fmt::format("an integer from {} to {}", Limits::min(), Limits::max()));
  } else if constexpr (std::is_floating_point_v<T>) {
    if (!is_number()) fail_expecting("a number");
    const auto number = value_->get<double>();
    if (std::isfinite(number) && std::abs(number) > std::numeric_limits<T>::max()) fail_expecting("a 32-bit float");
    return static_cast<T>(number);
  } else if constexpr (std::is_same_v<T, std::string>) {
    if (!is_string()) fail_expecting("a string");
    return value_->get_ref<const std::string&>();
  } else {
    T result;
    if (!is_array()) fail_expecting("an array");
    for (const Json& element : value_->get_ref<const Json::array_t&>()) {
      result.push_back(descend(element, fmt::format("[{}]", result.size())).template as<typename T::value_type>());
    }
    return result;
  }
}

template bool JsonValue::as() const;
template int JsonValue::as() const;
template std::int64_t JsonValue::as() const;
template float JsonValue::as() const;
template double JsonValue::as() const;
template std::string JsonValue::as() const;
template std::vector<int> JsonValue::as() const;
template std::vector<std::int64_t> JsonValue::as() const;
template std::vector<float> JsonValue::as() const;
template std::vector<double> JsonValue::as() const;
template std::vector<std::string> JsonValue::as() const;

std::optional<JsonValue> JsonValue::child(std::string_view key) const {
  if (!is_object()) fail_expecting("an object");
  for (const auto& [name, member] : value_->get_ref<const Json::object_t&>()) {
    if (name == key && !member.is_null()) return descend(member, member_step(key));
  }
  return std::nullopt;
}

JsonValue JsonValue::at(std::string_view key) const {
  std::optional<JsonValue> member = child(key);
  if (!member) {
    const std::string path = path_ + member_step(key);
    throw JsonMemberError(fmt::format("{}: {} is missing", source(), path), path);
  }
  return *std::move(member);
}

std::vector<JsonValue> JsonValue::elements() const {
  if (!is_array()) fail_expecting("an array");
  std::vector<JsonValue> result;
  result.reserve(value_->size());
  for (const Json& element : value_->get_ref<const Json::array_t&>()) {
    result.push_back(descend(element, fmt::format("[{}]", result.size())));
  }
  return result;
}

std::vector<std::pair<std::string, JsonValue>> JsonValue::members() const {
  if (!is_object()) fail_expecting("an object");
  std::vector<std::pair<std::string, JsonValue>> result;
  result.reserve(value_->size());
  for (const auto& [name, member] : value_->get_ref<const Json::object_t&>()) {
    result.emplace_back(name, descend(member, member_step(name)));
  }
  return result;
}

const std::string& JsonValue::source() const { return document_->source; }

std::string JsonValue::where() const { return path_.empty() ? source() : fmt::format("{}: {}", source(), path_); }

std::string JsonValue::dump() const { return value_->dump(-1, ' ', false, Json::error_handler_t::replace); }

void JsonValue::fail_expecting(std::string_view expected) const {
  // The library prints NaN and the infinities as null.
  const std::string found = value_->is_number_float() ? fmt::format("{}", value_->get<double>()) : dump();
  throw JsonMemberError(fmt::format("{} must be {}, not {}", where(), expected, printable(found, 60)), path_);
}

std::string JsonValue::member_step(std::string_view key) const { return (path_.empty() ? "" : ".") + printable(key); }

JsonValue JsonValue::descend(const Json& value, std::string_view step) const {
  JsonValue result = *this;
  result.value_ = &value;
  result.path_ += step;
  return result;
}

}  // namespace treadle
